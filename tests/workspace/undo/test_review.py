from pygent.workspace.undo.review import by_file, diff_of
from tests.support.undo import history, sh


async def test_diffs_hold_the_agents_changes_of_every_kind_and_not_the_users(project):
    project.write("text", "")
    project.write("script", "x")

    def user_works(_request):
        project.write("text", "agent\nuser\n")
        return sh(r"echo again >> text; chmod 700 script; ln -s text link; printf '\0\1\0\0\2' > binary; rm scratch")

    run = await project.run(sh("echo agent > text; touch scratch empty"), user_works)
    past, session = history(project), project.agent().store.read(run.result.session_id)
    files = by_file(past.applied_changes({entry.id for entry in session.entries}))
    diffs = {name: diff_of(past.store.contents, pieces) for name, pieces in files.items()}
    assert list(diffs) == ["binary", "empty", "link", "script", "text"]
    assert [line for line in diffs["text"].splitlines() if line[0] == "+" != line[1]] == ["+agent", "+again"]
    assert "binary file" in diffs["binary"]
    assert "empty file" in diffs["empty"]
    assert "+a link to text" in diffs["link"]
    assert "became file 700" in diffs["script"]
