from tests.support.terminal import Terminal


def test_the_first_run_leads_to_the_demo_which_mends_the_test(project):
    with Terminal(project.root) as terminal:
        terminal.expect("Try the demo")
        for key in ("Down", "Down", "Enter"):
            terminal.press(key)
        terminal.expect("the model is scripted")
        terminal.approve("-m unittest")
        terminal.approve("edit_file · MEDIUM")
        terminal.approve("The tests again")
        terminal.expect("both tests pass")
        terminal.press("C-d")
        terminal.expect("exit-status-0")
