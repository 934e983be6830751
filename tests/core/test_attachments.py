import pytest

from pygent.core.attachments import MAX_TEXT, Attachment
from pygent.errors import PygentError, UsageError
from pygent.workspace.images import MAX_IMAGE_BYTES

PNG = b"\x89PNG\r\n\x1a\n"


async def attached(project, *attachments, **options):
    async with project.agent(**options) as agent:
        return (await agent.build_message("", attachments)).text


@pytest.mark.parametrize(
    ("start", "size", "words"),
    [(b"a", MAX_TEXT, "200 kB"), (PNG, MAX_IMAGE_BYTES, "3,750,000"), (b"\0", 1, "neither text")],
)
async def test_what_cannot_be_attached_is_refused(project, start, size, words):
    project.write("file", start + b"a" * size)
    with pytest.raises(PygentError, match=words):
        await attached(project, Attachment("file"))


@pytest.mark.parametrize("name", [".env", "private/a", "link"])
async def test_a_protected_file_is_not_attached(project, name):
    project.write(".env", "x")
    project.write("private/a", "x")
    (project.root / "link").symlink_to(project.write(project.home / "notes", "x"))
    with pytest.raises(UsageError, match="without attaching it"):
        await attached(project, Attachment(name), config={"permissions": {"deny": ["read(private/**)"]}})


async def test_a_protected_file_is_refused_even_when_an_editor_sends_its_text(project):
    with pytest.raises(UsageError, match="may hold secrets"):
        await attached(project, Attachment(".env", "TOKEN=x"))


@pytest.mark.parametrize("sent_by_editor", [False, True])
async def test_secrets_in_an_attachment_are_redacted(project, monkeypatch, sent_by_editor):
    secret = "sk-ant-api03-" + "a1B2" * 12
    monkeypatch.setenv("ANTHROPIC_API_KEY", secret)
    project.write("notes.txt", f"key: {secret}")
    text = await attached(project, Attachment("notes.txt", f"key: {secret}" if sent_by_editor else None))
    assert secret not in text
    assert "key: [masked secret" in text


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-32", "cp1252"])
async def test_an_attachment_is_read_in_its_own_encoding(project, encoding):
    project.write("menu", "café".encode(encoding))
    assert "\ncafé\n" in await attached(project, Attachment("menu"))
