import json
import subprocess

from pygent.batch.clone import Clone
from pygent.batch.tasks import Task


async def test_a_patch_of_files_in_any_encoding_survives_json_and_applies(project, tmp_path):
    before = {"latin.txt": b"caf\xe9\n", "windows.txt": "café\r\n".encode()}
    for name, data in before.items():
        project.write(name, data)
    for arguments in (["init", "-q"], ["add", "."], ["commit", "-qm", "One"]):
        project.git(*arguments)
    clone = Clone(tmp_path, 60)
    await clone.make(Task("a", str(project.root), "Go"))
    for name, data in before.items():
        (clone.root / name).write_bytes(data + b"diff --git more\n")

    patch = json.loads(json.dumps(await clone.patch()))
    assert " café\r\n+diff --git more\n" in patch
    subprocess.run(["git", "apply"], input=patch.encode(), check=True)
    assert all(project.read(name) == data + b"diff --git more\n" for name, data in before.items())
