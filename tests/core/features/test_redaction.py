import pytest

from pygent import Settings
from pygent.config.secrets import redact
from pygent.testing import call

KEY = "only-for-the-provider-123"
TOKENS = [
    "ghp_" + "a1" * 18,
    "sk-ant-api03-" + "Ab1" * 12,
    "AKIA" + "A2" * 8,
    "eyJ" + "a" * 9 + ".eyJ" + "b" * 9 + "." + "c" * 20,
]


@pytest.mark.parametrize("token", TOKENS)
def test_common_shapes_are_masked(token):
    assert redact(f'key="{token}";', Settings()).startswith('key="[masked secret ')
    assert token[-8:] not in redact(token, Settings())


@pytest.mark.parametrize("newline", ["\n12\t", "\\n"])
def test_a_private_key_is_masked_line_for_line(newline):
    text = newline.join(["-----BEGIN " + "PRIVATE KEY-----", "A" * 64, "B" * 64, "-----END PRIVATE KEY-----"])
    masked = redact(text, Settings())
    assert (masked.count("[masked"), masked.count(newline)) == (2, 3)


def test_ordinary_text_is_left_alone(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "ollama")
    text = "ollama task-0123456789abcdef0123456789 sk-learn-is-a-library-for-python-3 " + "0a" * 20
    assert redact(text, Settings()) == text


async def test_a_key_reaches_neither_the_model_nor_an_event_nor_the_disk(project, monkeypatch):
    monkeypatch.setenv("GROQ_API_KEY", KEY)
    project.write("a.py", f"key = '{KEY}'\nx = 1\n")
    run = await project.run(
        call("read_file", path="a.py"),
        call("edit_file", path="a.py", old_string="x = 1", new_string="x = 2"),
        call("shell", command="seq 20000; cat a.py; seq 20000"),
        call("shell", command="cat a.py"),
    )
    assert run.oks == [True] * 4
    assert KEY not in repr([run.events, run.requests])
    stored = [*project.root.glob(".pygent/sessions/*"), *project.home.glob("**/output/*")]
    assert stored
    assert not any(KEY.encode() in path.read_bytes() for path in stored)


async def test_a_mask_is_never_written_back(project):
    original = f"key = '{TOKENS[0]}'\n"
    project.write("a.py", original)
    seen = redact(original, Settings())
    steps = (
        call("create_file", path="a.py", content=seen, overwrite=True),
        call("shell", command=f'echo "{seen}" > a.py'),
    )
    assert (await project.run(call("read_file", path="a.py"), *steps)).oks == [True, False, False]
    assert project.read("a.py") == original.encode()


async def test_commands_get_only_the_provider_keys_that_the_user_lists(project, monkeypatch):
    for name in ("OPENAI_API_KEY", "ANTHROPIC_AUTH_TOKEN", "GROQ_API_KEY", "SHOP_API_KEY"):
        monkeypatch.setenv(name, "x")
    monkeypatch.setenv("MINE", KEY)
    config = {"permissions": {"pass_env": ["GROQ_API_KEY"]}, "llm": {"api_key": KEY}}
    run = await project.run(call("shell", command="env | grep -E '_KEY|_TOKEN|MINE' | sort"), config=config)
    assert run.outputs[0].split() == ["GROQ_API_KEY=x", "SHOP_API_KEY=x"]


async def test_a_search_passes_over_secrets_and_denied_files(project):
    for name in (".env", "keys/server.pem", "private/a.txt", "open.txt"):
        project.write(name, "needle\n")
    config = {"permissions": {"deny": ["read(private/**)"]}}
    run = await project.run(call("search", pattern="needle"), mode="ask", config=config)
    assert run.outputs[0].count("needle") == 1
    assert "open.txt" in run.outputs[0]
