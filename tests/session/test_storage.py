import json
import shutil

import pytest

from pygent import Settings
from pygent.config.folders import project_state
from pygent.errors import PygentError, UsageError
from pygent.messages import AssistantMessage, Image, ToolCall, ToolMessage, UserMessage
from pygent.session.format import from_document, to_document
from pygent.session.models import LOST_RESULT, Header, Session
from pygent.session.storage import SessionStore

TALK = [
    UserMessage("Crème \u2028 brûlée\nnow \udce9", (Image("image/png", "AAAA"),)),
    AssistantMessage("On it.", (ToolCall("1", "shell", {"command": 'echo "quince"'}),), provider_data={"k": [1]}),
    ToolMessage("1", "shell", "Damson"),
]


def open_store(project, backend="json"):
    return SessionStore(Settings.load(project.root, storage={"backend": backend}))


@pytest.fixture(params=["json", "sqlite"])
def store(request, project):
    return open_store(project, request.param)


def saved(store, messages=TALK):
    session = store.create()
    for message in messages:
        session.add(message)
    session.close()
    return session.id


def test_a_session_opens_as_it_was_and_by_a_prefix(store):
    store.create().close()
    session = store.open((session_id := saved(store))[:4])
    assert (session.id, session.messages, session.notices) == (session_id, TALK, [])
    assert len(store.summaries()) == 1


def test_an_unknown_or_shared_prefix_is_refused(store):
    for name in ("ab", "abc", "abd"):
        store.add(Session(Header(name)))
    assert store.read("ab").id == "ab"
    for prefix, words in (("a", "3 sessions start"), ("", "No session"), ("../x", "No session"), ("*", "No session")):
        with pytest.raises(UsageError, match=words):
            store.open(prefix)


def test_a_session_in_use_can_be_read_and_named_but_not_opened_or_deleted(store):
    held = store.open(saved(store))
    for attempt in (store.open, store.delete):
        with pytest.raises(UsageError, match="open in another"):
            attempt(held.id)
    store.rename(held.id, " My\nwork ")
    assert (store.read(held.id).messages, store.summaries()[0].title) == (TALK, "My work")
    held.close()
    store.delete(held.id)
    assert store.summaries() == []


def test_a_deleted_session_leaves_no_words_behind(store, project):
    store.delete(saved(store))
    files = [path for folder in (project.root, project.home) for path in folder.rglob("*") if path.is_file()]
    assert not [path for path in files if b"Damson" in path.read_bytes()]


@pytest.mark.parametrize("text", ["CRÈME", "damson", 'echo "quince"', "brûlée\nnow"])
def test_search_finds_messages_and_calls(store, text):
    wanted = saved(store)
    saved(store, [UserMessage("Something else")])
    assert [found.id for found in store.search(text)] == [wanted]
    assert store.search("role") == store.search(".*") == []


def test_a_fork_goes_its_own_way(store):
    source = store.read(saved(store))
    fork = store.open(store.fork(source.id, source.entries[0].id))
    fork.add(AssistantMessage("Another way."))
    assert [message.text for message in store.read(fork.id).messages][1:] == ["Another way."]
    assert store.read(source.id).messages == store.read(store.fork(source.id)).messages == TALK
    with pytest.raises(UsageError, match="no entry"):
        store.fork(source.id, "nothing")


def test_rewinding_takes_back_messages_and_records_and_loses_neither(store):
    session = store.open(saved(store))
    named = session.record("checkpoint", {"name": "here"})
    second = session.add(UserMessage("More"))
    last = session.record("plan", {})
    session.rewind(second)
    assert (session.messages, session.checkpoints[-1]) == (TALK, named)
    assert "plan" not in [entry.type for entry in store.read(session.id).branch]
    assert store.read(store.fork(session.id, last.id)).messages[-1].text == "More"
    session.rewind(session.checkpoints[0])
    assert session.messages == store.read(session.id).messages == []


def test_an_export_imports_whole_and_never_over_another(store):
    store.rename(session_id := saved(store), "Dessert")
    document = json.loads(json.dumps(to_document(store.read(session_id))))
    copy = store.read(store.add(from_document(document)))
    assert copy.id != session_id
    assert to_document(copy) == document | {"id": copy.id}
    assert from_document(document | {"id": "../../x"}).id.isalnum()


def test_only_the_user_can_read_sessions(store, project):
    saved(store)
    files = [*project.root.glob(".pygent/sessions/*"), *project_state(project.root).rglob("*")]
    assert {path.stat().st_mode & 0o077 for path in files if path.is_file()} == {0}


def test_a_newer_session_is_refused(store):
    store.add(Session(Header("new", version=2)))
    for _ in range(2):
        with pytest.raises(UsageError, match="newer pygent"):
            store.open("new")
    assert "newer" in store.summaries()[0].title


def test_switching_the_backend_hides_no_session(project):
    ids = {saved(open_store(project, backend)) for backend in ("json", "sqlite")}
    for backend in ("json", "sqlite"):
        store = open_store(project, backend)
        assert {summary.id for summary in store.search("damson")} == ids
        for session_id in ids:
            store.open(session_id).close()


def test_a_damaged_database_is_named_and_hides_no_json_session(project):
    session_id = saved(open_store(project))
    (project_state(project.root) / "sessions.sqlite").write_text("not a database" * 20)
    store = open_store(project)
    assert store.latest().id == session_id
    assert "sessions.sqlite" in store.notices[0]
    with pytest.raises(PygentError, match=r"sessions\.sqlite"):
        saved(open_store(project, "sqlite"))


@pytest.mark.parametrize("line", range(4))
@pytest.mark.parametrize("damage", [b'{"type": "mess', b"\x00\xff", b"[]", b'{"type": "message", "id": 3}'])
def test_a_damaged_line_costs_only_itself(project, line, damage):
    store, words = open_store(project), [UserMessage("one"), AssistantMessage("two"), UserMessage("three")]
    path = project.root / f".pygent/sessions/{saved(store, words)}.jsonl"
    lines = path.read_bytes().splitlines()
    lines[line] = damage
    path.write_bytes(b"\n".join(lines))
    session = store.open(path.stem)
    assert f"line {line + 1}" in session.notices[0]
    session.add(UserMessage("four"))
    kept = [message for number, message in enumerate(words, 1) if number != line]
    assert store.read(path.stem).messages == [*kept, UserMessage("four")]


def test_each_call_has_one_result_and_a_stored_one_is_never_dropped():
    session = Session()
    session.add(AssistantMessage("", (ToolCall("1", "a"), ToolCall("2", "b"))))
    session.add(UserMessage("A note."))
    for call_id in ("2", "2", "unknown"):
        session.add(ToolMessage(call_id, "b", "real"))
    assert [message.text for message in session.messages] == ["", LOST_RESULT, "real", "A note."]


def test_continue_never_picks_a_session_that_came_with_the_project(project):
    store = open_store(project)
    folder, mine = project.root / ".pygent/sessions", saved(store)
    shutil.copy(folder / f"{mine}.jsonl", folder / "cloned.jsonl")
    (session := store.latest()).close()
    assert session.id == mine
    store.delete(mine)
    with pytest.raises(UsageError, match="--resume"):
        store.latest()


@pytest.mark.parametrize("name", [".pygent", ".pygent/sessions", ".pygent/sessions/.gitignore"])
def test_nothing_is_written_through_a_link(project, tmp_path, name):
    (project.root / name).parent.mkdir(parents=True, exist_ok=True)
    (project.root / name).symlink_to(tmp_path / "x" if name.endswith("ignore") else tmp_path)
    assert open_store(project).read(saved(open_store(project))).messages == TALK
    assert list(tmp_path.iterdir()) == []


def test_an_open_session_outlives_its_file(project):
    session = (store := open_store(project)).open(saved(store))
    session.add(UserMessage("Before"))
    shutil.rmtree(project.root / ".pygent")
    session.add(UserMessage("After"))
    assert store.read(session.id).messages == session.messages
