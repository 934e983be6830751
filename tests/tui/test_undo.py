from contextlib import asynccontextmanager

from tests.support.app import open_app
from tests.support.undo import sh, tree


@asynccontextmanager
async def after_two_turns(project):
    project.write("a.py", "mine = 1\n")
    steps = [sh("echo 'first = 1' >> a.py"), "One.", sh("echo 'second = 2' >> a.py; echo '[/x]' > '[b].txt'"), "Two."]
    async with open_app(project, *steps) as user:
        await user.submit("Add the first")
        await user.finish()
        await user.submit("/checkpoint halfway")
        await user.see("is set")
        await user.submit("Add the second")
        await user.finish()
        yield user


async def test_undo_and_redo(project):
    async with after_two_turns(project) as user:
        after = tree(project.root)
        await user.submit("/undo 2")
        await user.see("--force or nothing")
        await user.submit("/undo")
        await user.see("removed   [b].txt")
        assert project.read("a.py") == b"mine = 1\nfirst = 1\n"
        await user.submit("/redo")
        await user.see('Redid "Add the second"')
        assert tree(project.root) == after


async def test_rewind_previews_and_takes_back_files_and_conversation(project):
    async with after_two_turns(project) as user:
        await user.submit("/rewind")
        await user.see('checkpoint "halfway"')
        await user.press("down", "down", "enter")
        await user.see("restore  a.py")
        assert b"second" in project.read("a.py")
        await user.press("enter")
        await user.see("Undid all since")
        assert (project.read("a.py"), user.typed) == (b"mine = 1\n", "Add the first")
        await user.press("enter")
        await user.finish()
        assert [message.text for message in user.requests[-1].messages[1:]] == ["Add the first"]


async def test_rewinding_only_the_files_tells_the_model(project):
    async with after_two_turns(project) as user:
        await user.submit("/rewind halfway")
        await user.see("Only the files")
        await user.press("down", "enter")
        await user.see("Undid all since")
        await user.submit("Go on")
        await user.finish()
        assert project.read("a.py") == b"mine = 1\nfirst = 1\n"
        reply, note, _ = user.requests[-1].messages[-3:]
        assert reply.text == "Two."
        assert "undid your changes to [b].txt, a.py" in note.text


async def test_rewinding_only_the_conversation_leaves_the_files(project):
    async with after_two_turns(project) as user:
        after = tree(project.root)
        await user.submit("/rewind halfway")
        await user.see("Only the files")
        await user.press("down", "down", "enter")
        await user.see("The conversation is back")
        assert (user.app.agent.parts.session.messages[-1].text, tree(project.root)) == ("One.", after)


async def test_diff_shows_the_session_or_a_turn_and_reverts_one_file(project):
    async with after_two_turns(project) as user:
        await user.submit("/diff")
        await user.see("The whole session · 2 files")
        await user.see("+ [/x]")
        await user.press("right")
        await user.see("+ first = 1")
        assert "Turn 1 of 2: Add the first" in user.screen()
        await user.press("right", "down")
        await user.see("+ second = 2")
        await user.press("r")
        await user.see("Add the second · 1 file")
        await user.see("+ [/x]")
        assert (project.read("a.py"), project.read("[b].txt")) == (b"mine = 1\nfirst = 1\n", b"[/x]\n")


async def test_diff_lists_git_work_and_reverts_it(project):
    project.git("init", "-q", "-b", "main")
    project.git("commit", "-q", "--allow-empty", "-m", "First")
    async with open_app(project, sh("git switch -q -c fix"), "Done.") as user:
        await user.submit("Make a branch")
        await user.finish()
        await user.submit("/diff")
        await user.see("M [git]")
        assert "0 files" in user.screen()
        await user.press("r")
        await user.until(lambda: "M [git]" not in user.screen())
        assert project.git("branch") == "* main\n"
