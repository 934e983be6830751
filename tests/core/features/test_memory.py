import sqlite3
from contextlib import closing

import pytest

from pygent.config.folders import project_state
from pygent.context.memory import MemoryStore
from pygent.events import Notice
from pygent.testing import call


async def test_what_is_remembered_needs_approval_and_reaches_a_later_session(project):
    remember = call("remember", text="Deploys go through make ship.", kind="correction")
    assert (await project.run(remember, mode="ask")).oks == [False]
    assert MemoryStore(project.root).notes() == []
    await project.run(remember, remember)
    later = await project.run(call("recall", query='deploying" OR (NEAR'), mode="ask")
    assert later.outputs[0].count("make ship") == 1
    assert "make ship" in later.requests[0].messages[0].text


def test_only_the_users_notes_follow_them_to_another_project(project, tmp_path):
    MemoryStore(project.root).add("here only")
    MemoryStore(project.root).add("テストは日本語で書く", scope="user")
    assert [note.id for note in MemoryStore(tmp_path).notes()] == ["u1"]
    assert MemoryStore(tmp_path).search("日本語")[0].id == "u1"


def test_documents_are_added_searched_edited_and_deleted(project):
    project.write("guide.md", ("filler " * 2000 + "The vault opens on Tuesdays.").encode("utf-16"))
    assert project.cli("memory", "add", "--file", "guide.md").stdout == "p1\n"
    (hit,) = MemoryStore(project.root).search("vault")
    assert "Tuesdays" in hit.text
    assert len(hit.text) <= 1500
    project.cli("memory", "edit", "p1", "Now on Fridays.")
    assert project.cli("memory", "show", "p1").stdout == "Now on Fridays.\n"
    assert "guide.md" in project.cli("memory", "list", "friday").stdout
    project.cli("memory", "delete", "p1")
    assert project.cli("memory", "delete", "p1").returncode == 2


@pytest.mark.parametrize("newer", [True, False])
async def test_memory_that_cannot_be_read_is_named_and_left_alone(project, newer):
    path = project_state(project.root) / "memory.db"
    if newer:
        with closing(sqlite3.connect(path)) as database:
            database.execute("PRAGMA user_version = 99")
    else:
        path.write_bytes(b"damaged" * 100)
    before = path.read_bytes()
    run = await project.run("Fine.")
    assert run.result.status == "finished"
    assert any(isinstance(event, Notice) and "memory.db" in event.text for event in run.events)
    assert path.read_bytes() == before


async def test_the_digest_holds_still_in_a_session_and_is_fresh_in_the_next(project):
    async with project.agent(call("remember", text="Quinces are hard.")) as agent:
        await agent.execute_task("Remember.")
        await agent.execute_task("Go on.")
        agent.switch_session()
        await agent.execute_task("Begin.")
        prompts = [request.messages[0].text for request in agent.parts.provider.requests]
    assert ["Quinces" in prompt for prompt in prompts] == [False, False, False, True]
