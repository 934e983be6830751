from pygent.testing import call
from tests.support.terminal import Terminal


def test_a_call_and_its_result_are_changed_at_the_console(project, server):
    server.steps = [call("create_file", path="a.txt", content="x"), "All done."]
    with Terminal(project.root, "-p", "Go", "--mode", "edits", "--break", "create_file", *server.flags) as terminal:
        terminal.expect("Before create_file")
        for line, answer in [
            ("a {oops", "not JSON"),
            ("r text", "not a command at this stop"),
            ("p mine", "Checkpoint made"),
            ('a {"path": "b.txt", "content": "y"}', "After create_file"),
            ("r Something else.", "Before a request"),
        ]:
            terminal.submit(line)
            terminal.expect(answer)
        terminal.submit("c")
        terminal.expect("exit-status-0")
    assert (project.read("b.txt"), (project.root / "a.txt").exists()) == (b"y", False)
    assert server.requests[-1]["messages"][-1]["content"] == "Something else."


def test_without_a_terminal_flags_are_refused_and_the_config_is_skipped(project, server):
    done = project.cli("-p", "Go", "--step", *server.flags, start_new_session=True)
    assert (done.returncode, "need a terminal" in done.stderr) == (2, True)
    project.user_config("[debug]\nstep = true")
    done = project.cli("-p", "Go", *server.flags, start_new_session=True)
    assert (done.stdout, "skipped" in done.stderr) == ("Done.\n", True)
