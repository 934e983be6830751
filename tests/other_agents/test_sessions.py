"""The samples were written by Claude Code 2.1.358 and Codex 0.177.3 against a scripted model on loopback.

Their paths were replaced, and their built-in prompts and the bodies of their bookkeeping entries were cut.
"""

import json
import re
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

from pygent import Settings
from pygent.cli import main
from pygent.other_agents import transcripts
from pygent.runtime.session_import import SOURCES
from pygent.session.storage import SessionStore

SAMPLES = Path(__file__).parent / "samples"
IDS = {
    "claude": "03bdf409-7e94-491a-957e-056ede068a8c",
    "codex": "01a2b790-e059-79d2-a538-86e18f38c503",
    "codex-fork": "01a2b796-847e-7ee0-a104-507e9a08796a",
}


def install(project, sample, *more, folder=None, edit=str):
    """Put a sample where its agent keeps it, as a session that was started in `folder`."""
    folder = str(folder or project.root)
    if sample == "claude":
        path = f".claude/projects/{re.sub(r'[^A-Za-z0-9]', '-', folder)}/{IDS[sample]}.jsonl"
    else:
        path = f".codex/sessions/2026/12/27/rollout-2026-12-27T12-54-15-{IDS[sample]}.jsonl"
    text = edit((SAMPLES / f"{sample}.jsonl").read_text().replace("/shop", folder))
    return project.write(project.home / path, text + "".join(json.dumps(entry) + "\n" for entry in more))


def run_import(agent, *args):
    return CliRunner().invoke(main, ["sessions", "import", "--from", agent, *args], catch_exceptions=False)


def imported(agent, name="0"):
    return SessionStore(Settings.load()).read(run_import(agent, name).stdout.strip())


def typed(session):
    return [each.text.partition("\n")[0] for each in session.messages if each.role == "user" and not each.automatic]


@pytest.mark.parametrize(
    ("agent", "tools", "prompts"),
    [
        (
            "claude",
            ["read_file", "read_file", "shell", "edit_file"],
            ["Fix add() in @calc.py", "/thank that", "/compact", "Now the docs"],
        ),
        ("codex", ["shell", "read_file", "shell", "apply_patch"], ["Fix add() in calc.py", "Thanks", "Now the docs"]),
    ],
)
async def test_a_session_that_hit_a_usage_limit_continues_here(project, agent, tools, prompts):
    source = install(project, agent, folder=project.root / "server")
    before = source.read_bytes()
    assert re.fullmatch(rf"{IDS[agent]}  .{{16}}  {re.escape(prompts[0])}\n", run_import(agent).stdout)
    session = imported(agent, IDS[agent][:6])
    results = [message for message in session.messages if message.role == "tool"]
    assert typed(session) == prompts
    assert [result.name for result in results] == tools
    assert [(result.ok, len(result.images)) for result in results] == [(True, 0), (True, 1), (False, 0), (True, 0)]
    assert "return a - b" in results[0].text
    assert (session.messages[1].text, session.messages[1].reasoning) == ("Let me look.", "Look first.")
    assert source.read_bytes() == before

    run = await project.run("Done.", resume=True)
    sent = "\n".join(message.text for message in run.requests[0].messages[1:])
    assert all(words in sent for words in (prompts[0], "was fixed in calc.py", "You are welcome.", "Now the docs"))
    assert not re.search("Let me look|Usage limit|Use tabs", sent)


@pytest.mark.parametrize("agent", SOURCES)
def test_another_projects_sessions_are_not_listed_but_a_file_can_be_named(project, agent):
    path = install(project, agent, folder=f"{project.root}-other")
    assert "has no sessions" in run_import(agent).stderr
    assert run_import(agent, "0").exit_code == 2
    assert typed(imported(agent, str(path)))[-1] == "Now the docs"
    assert "no conversation" in run_import({"claude": "codex", "codex": "claude"}[agent], str(path)).stderr


@pytest.mark.parametrize("agent", SOURCES)
def test_a_damaged_or_unknown_entry_costs_only_itself(project, agent):
    def damage(text):
        text = re.sub(r"(?m)^.*\"Fixed add\(\).*$", '{"type": "assistant", "mess', text)
        return "\ufeff" + text.replace("\n", '\r\n{"type": "from-the-future"}\r\n') + "[1]\n"

    install(project, agent, edit=damage)
    assert "Left out 2 entries" in run_import(agent, "0").stderr
    session = imported(agent)
    assert (typed(session)[0][:9], typed(session)[-1]) == ("Fix add()", "Now the docs")
    assert sum(message.role == "tool" for message in session.messages) == 4


def test_what_the_user_rewound_in_claude_code_is_left_out(project):
    entries = map(json.loads, (SAMPLES / "claude.jsonl").read_text().splitlines())
    answer = next(entry["uuid"] for entry in entries if "Fixed add()" in str(entry))
    again = {"type": "user", "uuid": "new", "parentUuid": answer, "message": {"content": "Add a test"}}
    sub_agent = again | {"uuid": "side", "isSidechain": True, "message": {"content": "Explore"}}
    install(project, "claude", again, sub_agent, {"type": "custom-title", "customTitle": "Sums"})
    session = imported("claude")
    assert (typed(session), session.title) == (["Fix add() in @calc.py", "Add a test"], "Sums")


def test_a_fork_and_a_rollback_in_codex_are_followed(project):
    install(project, "codex")
    install(project, "codex-fork")
    assert "Give more of the id" in run_import("codex", "01a2").stderr
    assert typed(imported("codex", IDS["codex-fork"]))[-2:] == ["Now the docs", "Thanks again"]
    install(project, "codex", {"type": "event_msg", "payload": {"type": "thread_rolled_back", "num_turns": 2}})
    assert typed(imported("codex", IDS["codex"])) == ["Fix add() in calc.py"]


@pytest.mark.parametrize("agent", SOURCES)
def test_secrets_are_redacted(project, agent):
    token = "ghp_" + "a1" * 18
    install(project, agent, edit=lambda text: text.replace("a - b", token).replace("Now the docs", token))
    stored = str(imported(agent).entries)
    assert (token in stored, "[masked secret" in stored) == (False, True)


@pytest.mark.parametrize(("encoding", "newline"), [("utf-16", "\r\n"), ("utf-8", "\r")])
def test_a_file_reads_the_same_however_it_was_saved(project, encoding, newline):
    path = install(project, "codex")
    before = imported("codex").messages
    path.write_text(path.read_text(), encoding, newline=newline)
    assert imported("codex").messages == before


def test_a_huge_file_is_refused(project, monkeypatch):
    monkeypatch.setattr(transcripts, "MAX_FILE_MB", 0)
    assert "larger than" in run_import("claude", str(install(project, "claude"))).stderr


@pytest.mark.parametrize("agent", SOURCES)
@given(data=st.data(), value=st.sampled_from([None, 7, "x", [], [None], {}, {"type": []}, True]))
def test_no_value_in_an_entry_stops_the_reader(agent, data, value):
    entries = [json.loads(line) for line in (SAMPLES / f"{agent}.jsonl").read_text().splitlines()]
    place = data.draw(st.sampled_from([entry for entry in entries if len(entry) > 3]))
    while True:
        key = data.draw(st.sampled_from(list(place) if isinstance(place, dict) else range(len(place))))
        if not (place[key] and isinstance(place[key], dict | list) and data.draw(st.booleans())):
            break
        place = place[key]
    place[key] = value
    messages = SOURCES[agent].read(entries).messages
    assert messages or key == "parentUuid"
    assert all(isinstance(message.text, str) for message in messages)
