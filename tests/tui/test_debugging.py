from pygent.testing import call
from tests.support.terminal import Terminal


def test_a_breakpoint_is_set_and_a_result_changed_in_the_app(project, server):
    server.steps = [call("create_file", path="[b]a.txt", content="x"), "All done.", call("list_files")]
    with Terminal(project.root, "--mode", "edits", *server.flags) as terminal:
        terminal.expect("openai/scripted")
        terminal.submit("/break before")
        terminal.expect("Breakpoints: before")
        terminal.submit("Go")
        terminal.expect('"path": "[b]a.txt"')
        for key, shown in [
            ("a", "Ctrl+S saves"),
            ("!", "!{"),
            ("C-s", "not JSON"),
            ("DC", "not JSON"),
            ("C-s", "After create_file"),
            ("r", "What the model gets"),
            ("!", "!Wrote"),
            ("C-s", "Before a request"),
            ("c", "All done."),
        ]:
            terminal.press(key)
            terminal.expect(shown)
        assert server.requests[-1]["messages"][-1]["content"].startswith("!Wrote")
        terminal.submit("Again")
        terminal.expect("Before list_files")
        terminal.press("q")
        terminal.expect("Interrupted")


async def test_a_replay_is_stepped_through_and_forked_with_another_model(project, server):
    run = await project.run(call("create_file", path="a.txt", content="[/x]"), "The first ending.")
    server.steps = ["The second ending."]
    with Terminal(project.root, "replay", run.result.session_id, *server.flags) as terminal:
        terminal.expect("Step 1 of 3")
        terminal.press("Down")
        terminal.expect('"content": "[/x]"')
        assert server.requests == []
        terminal.press("f")
        terminal.expect("Fork after step 2")
        terminal.submit("openai/other")
        terminal.expect("The second ending.")
        assert (server.requests[0]["model"], server.requests[0]["messages"][-1]["role"]) == ("other", "tool")

        terminal.submit("/replay")
        terminal.expect("Step 1 of 3")
        terminal.press("f")
        terminal.expect("Fork after step 1")
        terminal.press("Enter")
        terminal.expect("Done.")
        assert server.requests[1]["messages"][-1]["content"] == "Do the task."
