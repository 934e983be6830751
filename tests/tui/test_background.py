import pytest

from pygent.errors import UsageError
from pygent.slash import table
from pygent.slash.command import TextUI
from pygent.testing import call
from tests.support.app import open_app
from tests.support.project import until

SERVER = call("shell", command="sh serve", background=True)


@pytest.fixture(autouse=True)
def script(project):
    project.write("serve", "echo on http://localhost:4321/; until [ -e end ]; do sleep 0.05; done; echo bye; exit 3")


@pytest.mark.parametrize(("width", "shown"), [(80, "1 running in the background: sh serve"), (120, "  localhost:4321")])
async def test_a_command_shows_as_running_with_its_port_until_it_ends(project, width, shown):
    async with open_app(project, SERVER, prompt="go", size=(width, 30)) as user:
        await user.finish()
        await user.see("● Started sh serve · running · port 4321")
        await user.see(shown)
        project.write("end", "")
        await user.see("Started sh serve · ended with status 3")
        await user.until(lambda: shown not in user.screen())


async def test_the_user_reads_and_stops_a_command(project):
    async with open_app(project, SERVER, call("shell", command="sleep 300", background=True), prompt="go") as user:
        await user.finish()
        await user.submit("/ps")
        await user.see("(no output yet)")
        await user.press("up")
        await user.see("│  on http://localhost:4321/")
        await user.press("ctrl+x")
        await user.until(lambda: user.app.running_commands() == ["sleep 300"])


async def test_quitting_says_what_it_would_end(project, monkeypatch):
    monkeypatch.setattr("pygent.tui.base_app.DOUBLE_PRESS_SECONDS", 600)
    async with open_app(project, SERVER, prompt="go") as user:
        await user.finish()
        await user.press("ctrl+d")
        await user.see("Quitting ends this")
        await user.press("escape", "ctrl+c")
        await user.see("That ends sh serve.")
        assert user.app.return_code is None
        await user.submit("/quit")
        await user.see("Quitting ends this")
        await user.press("ctrl+d")
        await user.until(lambda: user.app.return_code == 0)


async def test_ps_works_without_a_screen(project):
    ui = TextUI()
    async with project.agent(SERVER) as agent:
        await agent.execute_task("go")
        await until(lambda: agent.background_output(1))
        for line in ("/ps", "/ps 1", "/ps stop 1"):
            await table.submit(agent, ui, line)
        for line, problem in (("/ps 7", "no background command 7"), ("/ps kill", "/ps stop 1")):
            with pytest.raises(UsageError, match=problem):
                await table.submit(agent, ui, line)
    assert [text for text, _ in ui.messages] == [
        "1  sh serve · running · port 4321",
        "on http://localhost:4321/",
        "Background command 1 has ended.",
    ]
