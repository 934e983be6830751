import json

import pytest
from click.testing import CliRunner

from pygent.cli import main
from pygent.testing import call


def sessions(*args, **options):
    return CliRunner().invoke(main, ["sessions", *args], catch_exceptions=False, **options)


async def test_every_verb(project):
    project.write("a.md", "```\n")
    session = (await project.run(call("read_file", path="a.md"), "Sloe\x1b[2J.", task="Name a fruit")).result.session_id
    assert "Name a fruit" in sessions("list").stdout
    assert "Sloe\\x1b[2J." in sessions("search", "SLOE").stdout
    shown = sessions("show", session[:5]).stdout
    assert "## User\n\nName a fruit" in shown
    assert "````text" in shown
    assert sessions("export", session, "--format", "markdown").stdout == shown
    exported, fork = sessions("export", session).stdout, sessions("fork", session).stdout.strip()
    assert sessions("delete", session).exit_code == 0
    assert [line.split()[0] for line in sessions("list").stdout.splitlines()] == [fork]
    assert sessions("import", "-", input=exported).stdout.strip() == session
    assert sessions("show", session).stdout == shown


GOOD = {"format": "pygent-session", "version": 1, "id": "a", "created": 1, "entries": []}


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "not one JSON document"),
        ("[" * 100_000, "not one JSON document"),
        ("[]", "not a pygent session"),
        (json.dumps(GOOD | {"version": 2}), "newer pygent"),
        (json.dumps(GOOD | {"entries": None}), "lacks"),
        (json.dumps(GOOD | {"entries": [{"type": "message"}]}), "Entry 1"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_import_is_refused_and_stores_nothing(project, text, words):
    done = sessions("import", "-", input=text)
    assert (done.exit_code, sessions("list").stdout) == (2, "")
    assert words in done.stderr
