"""Real package managers, against a registry on loopback."""

import hashlib
import io
import json
import os
import pwd
import subprocess
import tarfile
import venv
import zipfile

import pytest

from pygent import Decision
from tests.support.project import require
from tests.support.sandbox import shell, user


def tarball(files):
    with tarfile.open(fileobj=(data := io.BytesIO()), mode="w:gz") as archive:
        for name, text in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(text)
            archive.addfile(entry, io.BytesIO(text.encode()))
    return data.getvalue()


def publish_wheel(site):
    with zipfile.ZipFile(data := io.BytesIO(), "w") as wheel:
        wheel.writestr("quince.py", "print(6 * 7)")
        wheel.writestr("quince-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: quince\nVersion: 1\n")
        wheel.writestr("quince-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr("quince-1.dist-info/RECORD", "")
    site.pages["/quince-1-py3-none-any.whl"] = data.getvalue()
    site.pages["/simple/quince/"] = b'<a href="/quince-1-py3-none-any.whl">quince-1-py3-none-any.whl</a>'


def pip(project, site):
    publish_wheel(site)
    venv.create(project.root / ".venv", symlinks=True, with_pip=True)
    install = (
        f".venv/bin/pip install --disable-pip-version-check --trusted-host {site.host} -i {site.url}/simple quince"
    )
    return f"{install} && .venv/bin/python -m quince"


def uv(project, site):
    require("uv")
    publish_wheel(site)
    index = f'[[tool.uv.index]]\nurl = "{site.url}/simple"\ndefault = true\n'
    project.write("pyproject.toml", f'[project]\nname = "a"\nversion = "1"\n{index}')
    return "uv add --no-python-downloads quince && uv run python -m quince"


def npm(project, site):
    require("npm")
    manifest = {"name": "quince", "version": "1.0.0"}
    site.pages["/q.tgz"] = tarball(
        {"package/package.json": json.dumps(manifest), "package/index.js": "console.log(42)"}
    )
    versions = {"1.0.0": manifest | {"dist": {"tarball": f"{site.url}/q.tgz"}}}
    site.pages["/quince"] = json.dumps(manifest | {"dist-tags": {"latest": "1.0.0"}, "versions": versions}).encode()
    settings = f"registry={site.url}\naudit=false\nupdate-notifier=false\n"
    project.write(project.home / ".npmrc", f"{settings}//{site.host}:{site.port}/:_authToken=private\n")
    project.write("package.json", "{}")
    return "npm install quince && node -e 'require(`quince`)'"


def cargo(project, site):
    rustup = f"{pwd.getpwuid(os.getuid()).pw_dir}/.rustup"
    if subprocess.run(
        f"RUSTUP_HOME={rustup} RUSTUP_AUTO_INSTALL=0 cargo -V", shell=True, capture_output=True
    ).returncode:
        pytest.skip("cargo is not installed")
    manifest = '[package]\nname = "{}"\nversion = "1.0.0"\nedition = "2021"\n'
    crate = tarball(
        {"quince-1.0.0/Cargo.toml": manifest.format("quince"), "quince-1.0.0/src/lib.rs": "pub const N: u8 = 42;"}
    )
    entry = {"name": "quince", "vers": "1.0.0", "deps": [], "features": {}, "cksum": hashlib.sha256(crate).hexdigest()}
    site.pages["/config.json"] = json.dumps({"dl": f"{site.url}/crates"}).encode()
    site.pages["/qu/in/quince"] = json.dumps(entry).encode()
    site.pages["/crates/quince/1.0.0/download"] = crate
    source = f'[source.crates-io]\nreplace-with = "own"\n[source.own]\nregistry = "sparse+{site.url}/"\n'
    project.write(project.home / ".cargo/config.toml", source)
    project.write("Cargo.toml", manifest.format("a") + '[dependencies]\nquince = "1"\n')
    project.write("src/main.rs", 'fn main() { println!("{}", quince::N) }')
    return f"RUSTUP_HOME={rustup} cargo run"


def git(project, site):
    project.git("clone", "-q", "--bare", ".", str(bare := project.home / "library.git"))
    project.git("-C", str(bare), "update-server-info")
    site.pages |= {
        f"/{path.relative_to(project.home)}": path.read_bytes() for path in bare.rglob("*") if path.is_file()
    }
    return f"git fetch {site.url}/library.git main:theirs && git clone {site.url}/library.git /tmp/copy && echo 42"


@pytest.mark.parametrize("manager", [pip, uv, npm, cargo, git])
async def test_an_install_needs_one_approval(boxed, site, manager):
    line = manager(boxed, site)
    asked = user(Decision(True, rules=(f"net({site.host})",), scope="project"))
    run = await boxed.run(shell(line), mode="auto", approval_callback=asked)
    assert run.oks == [True], run.outputs
    assert "42" in run.outputs[0].split()
    assert "sandbox" not in run.outputs[0]
    assert [request.host for request in asked.requests] == [site.host]
    assert not any(request.headers["Authorization"] for request in site.requests)
    assert not [path for name in (".cache", ".npm", ".cargo/registry") for path in (boxed.home / name).glob("*")]


async def test_with_nobody_to_ask_uv_uses_the_environment_as_it_is(boxed, site):
    uv(boxed, site)
    boxed.write("pyproject.toml", boxed.read("pyproject.toml").replace(b"[[", b'dependencies = ["quince"]\n[['))
    venv.create(boxed.root / ".venv", symlinks=True)
    run = await boxed.run(shell("uv run python -c 'print(6 * 7)'"), shell("uv sync"), mode="auto")
    assert run.oks == [True, False], run.outputs
    assert f"net({site.host})" in run.outputs[1]


async def test_what_cargo_built_without_the_network_still_builds(boxed, site):
    line = cargo(boxed, site)
    assert (await boxed.run(shell(line.replace("run", "fetch")))).oks == [True]
    run = await boxed.run(shell(line), mode="auto")
    assert run.oks == [True], run.outputs
