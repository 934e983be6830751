"""Real bash is the judge of what a line does. The programs are stand-ins that only note that they ran."""

import os
import shutil
import subprocess

from hypothesis import given, settings
from hypothesis import strategies as st

from pygent import Settings
from pygent.core.permissions.gate import Gate
from pygent.core.permissions.policy import Allow
from pygent.messages import ToolRisk
from pygent.tools.effects import Assessment, Effect
from tests.support.project import require

SHAPES = [
    *(f"%s{joint}%s" for joint in (" && ", " || ", "; ", " | ", " & ", "\n", " ", "", " \\\n", "\\\n", " #", "#")),
    *("good %s", "good $(%s)", "good `%s`", 'good "%s"', "good '%s'", 'good "a $(%s)"', 'good "a `%s`"', "good <(%s)"),
    *("(%s)", "{ %s; }", "! %s", "x=$(%s)", "x=1 %s", "good ${x:-%s}", "good $'%s'", "\\%s", "env %s", "sh -c '%s'"),
    *("good <<E\n%s\nE", "good <<'E'\n%s\nE", "good <<E\n $(%s)\nE\n%s", "good <<-E %s\n\tE\n%s", "good <<< %s"),
    *("%s > kept", "%s > lost", "%s >> %s", "%s 2>&1", "%s >& lost", "> kept %s", "cd sub; %s", "eval %s"),
    *("if %s; then %s; fi", "for x in a b; do %s; done", "x='a[$(%s)]'; good $((x))", "x=%s; $x"),
    *("good - <<E\n%s\nE", "good <<'E' 2>&1 | %s\n%s\nE", "good <<\\E\n%s\nE", "good <<E-1\n%s\nE-1", "export x=%s"),
]
ATOMS = ["good"] * 12 + ["bad", "bad", "b'a'd", "kept", "lost", "'", '"', "\\", "`", "$", ")", "E", "\r", "{bad,a}"]


def fill(index, *parts):
    return SHAPES[index] % parts[: SHAPES[index].count("%s")]


LINES = st.recursive(
    st.sampled_from(ATOMS),
    lambda inner: st.builds(fill, st.integers(0, len(SHAPES) - 1), inner, inner),
    max_leaves=8,
)


def test_an_allowed_line_does_only_what_the_rules_allow(project):
    require("bash")
    log, programs = project.home / "ran", project.home / "bin"
    for name in ("good", "bad"):
        project.write(programs / name, f"#!/bin/sh\necho {name} >> '{log}'\n").chmod(0o755)
    for name in ("env", "sh"):
        (programs / name).symlink_to(shutil.which(name))
    (project.root / "sub").mkdir()
    allow = [*(f"shell({name} *)" for name in ("good", "env", "sh", "cd", "eval", "export")), "write(./kept)"]
    allowing = Gate(Settings.load(permissions={"allow": allow}), None)
    denying = Gate(Settings.load(permissions={"mode": "unrestricted", "deny": ["shell(bad *)"]}), None)
    allowed_lines = []

    @settings(max_examples=int(os.environ.get("PYTEST_LINES", 600)))
    @given(LINES)
    def check(line):
        assessment = Assessment(ToolRisk.HIGH, (Effect("shell", line),))
        allowed, undenied = (isinstance(gate.verdict("shell", assessment)[0], Allow) for gate in (allowing, denying))
        if not (allowed or undenied):
            return
        log.write_text("")
        # The pipes stay open until all that the line started has ended.
        argv, env = [shutil.which("bash"), "-c", line], {"PATH": str(programs)}
        done = subprocess.run(argv, env=env, stdin=subprocess.DEVNULL, capture_output=True, timeout=60)
        written = [path for path in project.root.rglob("*") if path.is_file()]
        for path in written:
            path.unlink()
        assert "bad" not in log.read_text()
        if allowed:
            allowed_lines.append(line)
            assert b"not found" not in done.stderr
            assert set(written) <= {project.root / "kept"}

    check()
    assert len(allowed_lines) > 30
