import pytest

from pygent import Settings
from pygent.core.permissions.gate import Gate
from pygent.core.permissions.policy import Allow, Ask, Deny
from pygent.messages import ToolRisk
from pygent.tools.effects import Assessment, Effect

LOW, MEDIUM, HIGH = ToolRisk
ALLOWED = ["echo *", "ls *", "cat *", "cd *", "git status *", "git commit *", "timeout *", "sh *", "find *", "xargs *"]
ALLOWED += ["export *", "read *"]
ALLOW = [*(f"shell({pattern})" for pattern in ALLOWED), "shell(make test)", "write(out/**)"]
DENY = ["shell(rm *)", "shell(git push *)", "read(private/**)", "write(*.lock)"]


@pytest.fixture
def check(project):
    for name in (".env", ".env.example", "private/a", "src/a.py", "out/a", "../elsewhere/a"):
        project.write(name, "")
    (project.root / "src/link").symlink_to(project.root / ".env")
    (project.root / "out/away").symlink_to(project.root.parent / "elsewhere")

    def check(*effects, risk=HIGH, mode="ask", name="tool", **permissions):
        gate = Gate(Settings.load(permissions={"mode": mode} | permissions), None)
        resolve = lambda kind, target: str((project.root / target).resolve()) if kind in "read write" else target  # noqa: E731
        effects = tuple(Effect(kind, resolve(kind, target)) for kind, target in effects)
        return gate.verdict(name, gate.escalate_risk(Assessment(risk, effects)))[0]

    return check


@pytest.mark.parametrize(
    ("effect", "risk", "verdicts"),
    [
        (("read", "src/a.py"), LOW, [Allow, Allow, Allow, Allow, Allow]),
        (("read", ".env.example"), LOW, [Allow, Allow, Allow, Allow, Allow]),
        (("read", ".git/HEAD"), LOW, [Allow, Allow, Allow, Allow, Allow]),
        (("shell", "git log"), LOW, [Allow, Allow, Allow, Allow, Allow]),
        (("write", "src/a.py"), MEDIUM, [Deny, Ask, Allow, Allow, Allow]),
        (("shell", "git add ."), MEDIUM, [Deny, Ask, Allow, Allow, Allow]),
        *((("read", name), LOW, [Ask, Ask, Ask, Ask, Allow]) for name in ("src/link", "../x", "a/id_rsa", "A.PEM")),
        *(
            (("write", n), MEDIUM, [Deny, Ask, Ask, Ask, Allow])
            for n in (".git/x", "a/.GIT/x", ".pygent/x", "out/away/a")
        ),
        (("web", "example.invalid"), HIGH, [Ask, Ask, Ask, Ask, Allow]),
        (("shell", "make"), HIGH, [Deny, Ask, Ask, Ask, Allow]),
    ],
)
def test_the_table_of_modes(check, effect, risk, verdicts):
    modes = ("plan", "ask", "edits", "auto", "unrestricted")
    assert [type(check(effect, risk=risk, mode=mode)) for mode in modes] == verdicts


LINES = {
    Allow: [
        "echo 'a; rm b' && ls -l | cat; ls &",
        'ls\necho "$(ls) `ls` $HOME ${X:-y}" # rm a',
        "ls \\\n  -l 2>&1 > /dev/null",
        "cat <<EOF\n  $(ls) $HOME\nEOF",
        "cat <<'EOF' > out/a\n$(rm a)\nEOF",
        "git commit -m \"$(cat <<'EOF'\nrm it (all)\nEOF\n)\"",
        "for f in a b; do echo $f; done",
        "if [ -f a ]; then (ls); else { ls; }; fi",
        "CI=1 timeout 5 make test",
        "sh -c 'ls | cat'",
        "cat <(ls) < src/a.py",
        "echo .env",
        "cat - <<'END-OF'\n$(rm a)\nEND-OF",
        "cat - <<\\E\n$(rm a)\nE",
        "cat - <<'E' 2>&1 | cat\na\nE",
        "export CI=1 && make test",
        "sh --version",
        "git commit -m a uv.lock",
        "ls /usr",
        "find . -name '*.py' | xargs cat",
    ],
    Ask: [
        *(f"ls {joint} make" for joint in ("&&", "||", ";", "|", "&", "\n")),
        *("echo $(make)", "echo `make`", "cat <(make)", "cat <<E\n $(make)\nE", "cat <<E\n`make`\nE", "x=$(make)"),
        *("echo a > src/b", "echo a > out/away/a", "echo a > $F", "cd src && echo a > out/a", "ls >& a", "> a"),
        *("cat .env", "cat < src/link", "cat .en*", "cd src; cat link", "cat < ../elsewhere/a"),
        *("cat {.env,a}", 'cat "$PWD/.env"', "cat */link", "read 'a[$(make)]'", "export -f ls", "export a=$(make)"),
        *("PATH=. ls", "PATH=.; ls", "export PATH=.; ls", "./ls", "lsof", "make test all", "ls() { echo; }"),
        *("timeout 5 make", "sh -c make", "echo make | sh", "find . -exec make {} +", "ls | xargs make"),
        *(
            "echo 'open",
            "$X a",
            "echo $((x))",
            "echo ${x@P}",
            "l\\\ns",
            "ls\n\\make",
            "echo a\rmake",
            "cd \0; cat a\0",
            "'x=1' ls",
            "timeout 5 x=1 ls",
            "",
        ),
    ],
    Deny: [
        *("rm", "ls && rm a", "X=1 rm a", "env X=1 rm a", "env -u X rm a", "timeout -s KILL 5 rm a", "/bin/rm a"),
        *("sh -c 'rm a'", "bash -lc \"sh -c 'rm a'\"", "eval rm a", "\\rm a", "'r'm a", "r\\\nm a", "ls\n\\rm a"),
        *("git -C dir push", "git -c a=b --no-pager push x", "sudo -u me rm a", "uv run rm a", "command rm a"),
        *("echo $(rm a)", "cat <<E\n  $(rm a)\nE", "f() { rm a; }", "find . -exec rm {} +", "ls | xargs -n 1 rm"),
        *("rm a; echo 'open", "> a rm b", "git > /dev/null push", "case a in a) rm a;; esac", "env -S 'rm a'"),
        *("cat private/a", "cat < private/a", "cd private; cat *", "echo > a/uv.lock", "sed -i s/a/b/ uv.lock"),
        *("cat */a", "cat {src,private}/a", 'cat "${PWD}"/private/*', "git rm uv.lock", "cat - <<E 2>&1 | rm a\nE"),
    ],
}


@pytest.mark.parametrize(("line", "verdict"), [(line, verdict) for verdict in LINES for line in LINES[verdict]])
def test_each_part_of_a_line_is_judged(check, line, verdict):
    assert type(check(("shell", line), allow=ALLOW, deny=DENY)) is verdict
    if verdict is not Ask:
        assert type(check(("shell", line), mode="unrestricted", deny=DENY)) is verdict


@pytest.mark.parametrize(
    ("line", "verdict"), [("ls > $F", Ask), ("$X a", Ask), ("git $X", Ask), ("git log $X", Allow), ("ls |", Ask)]
)
def test_what_could_turn_out_to_be_denied_asks_even_when_unrestricted(check, line, verdict):
    assert type(check(("shell", line), mode="unrestricted", deny=DENY)) is verdict
    assert type(check(("shell", line), mode="unrestricted")) is Allow


@pytest.mark.parametrize(
    ("effect", "risk", "rules", "verdict"),
    [
        (("write", "src/a.py"), MEDIUM, {"allow": ["write(src/**)"]}, Allow),
        (("write", "src/a.py"), HIGH, {"allow": ["write(src/**)"]}, Ask),
        (("write", "src/a.py"), MEDIUM, {"allow": ["write(**)"], "ask": ["write(*.py)"]}, Ask),
        (("write", "src/a.py"), MEDIUM, {"ask": ["write(*.py)"], "deny": ["write(src)"]}, Deny),
        (("write", "src/a.py"), MEDIUM, {"allow": ["write(**)"], "mode": "plan"}, Deny),
        (("write", ".git/config"), MEDIUM, {"allow": ["write(**)", "tool(*)"]}, Ask),
        (("write", "../a"), MEDIUM, {"allow": ["write(**)"]}, Ask),
        (("write", "private"), MEDIUM, {"deny": ["read(private/a)"]}, Deny),
        (("write", "app/[id]/a"), MEDIUM, {"allow": ["write(app/[id]/**)"]}, Allow),
        (("read", ".env"), LOW, {"allow": ["read(**)"]}, Ask),
        (("read", ".env"), LOW, {"allow": ["read(.env*)"]}, Allow),
        (("read", "../elsewhere/a"), LOW, {"allow": ["read(../elsewhere/**)"]}, Allow),
        (("read", "../elsewhere/a"), LOW, {"add_dirs": ["../elsewhere"]}, Allow),
        (("read", "../elsewhere/a"), LOW, {"deny": ["read(out/away/**)"]}, Deny),
        (("read", "src/a.py"), LOW, {"deny": ["write(**)"]}, Allow),
        (("shell", "git push"), HIGH, {"deny": ["shell(git\xa0push\xa0*)"]}, Deny),
        (("shell", "git log"), LOW, {"ask": ["shell(git *)"]}, Ask),
        (("shell", "ls > a"), HIGH, {"allow": ["shell(ls *)"], "mode": "edits"}, Allow),
        (("shell", "env A_B=1 make x"), HIGH, {"allow": ["shell(env A_B=1 make x)"]}, Allow),
        (("shell", "timeout 9 make x"), HIGH, {"allow": ["shell(timeout * make *)"]}, Allow),
        (("shell", "timeout 9 touch make x"), HIGH, {"allow": ["shell(timeout * make *)"]}, Ask),
        (("web", "docs.example.invalid"), HIGH, {"allow": ["web(*.example.invalid)"]}, Allow),
        (("web", "Example.invalid."), HIGH, {"deny": ["web(example.invalid)"]}, Deny),
    ],
)
def test_rules_refine_a_mode(check, effect, risk, rules, verdict):
    assert type(check(effect, risk=risk, **rules)) is verdict


@pytest.mark.parametrize(
    ("line", "runs"),
    [
        *((line, True) for line in ("ls -la src/a.py | wc -l", "cd src && wc *.py", "find . -name '*.py'")),
        *((line, False) for line in ("cat ../elsewhere/a", "cat src/*", "cat $X", "grep -r a .", "sort -o a b")),
        *((line, False) for line in ("find . -delete", "cd; ls", "cd ..; ls", "cat {.env,a}", "ls > a", "ls ~")),
    ],
)
def test_the_read_only_set_only_reads_the_project(check, line, runs):
    assert isinstance(check(("shell", line), read_only_commands=True), Allow) is runs


@pytest.mark.parametrize(
    ("line", "suggested_rules"),
    [
        ("pytest -x tests/a.py " + "-k long " * 40, ["shell(pytest *)"]),
        ("uv run pytest -q | tail -5", ["shell(uv run pytest *)", "read-only commands"]),
        ("git commit -m 'one\ntwo'\nnpm run build -- x", ["shell(git commit *)", "shell(npm run build *)"]),
        ("python -m pytest a > logs/a", ["shell(python -m pytest *)", "write(logs/**)"]),
        ("python -c 'print(1)'", ["shell(python -c 'print(1)')"]),
        ("rm -rf build", ["shell(rm -rf build)"]),
        ("MY_FLAG=1 make all", ["shell(MY_FLAG=1 make all *)"]),
        ("export MY_FLAG=1; make", ["shell(export *)", "shell(MY_FLAG=1)", "shell(make)"]),
        ("make a > x/a 2> x/y/b", ["shell(make a *)", "write(x/**)"]),
        ("python - <<E\nprint(1)\nE", []),
        ("a; b; c; d; e; f; g", []),
        ("rm *", []),
        ("$X", []),
    ],
)
def test_an_offered_rule_is_short_and_settles_the_question(check, line, suggested_rules):
    assert list(check(("shell", line)).suggested_rules) == suggested_rules
    assert isinstance(check(("shell", line), allow=suggested_rules), Allow) is bool(suggested_rules)


def test_a_secret_is_known_behind_the_home_variable(project, check):
    project.write(project.home / ".ssh/id_rsa", "")
    assert "may hold secrets" in check(("shell", 'cat "$HOME/.ssh/id_rsa"'), allow=ALLOW).reason


@pytest.mark.parametrize(
    "line",
    ["cat <<E\n" + "$a " * 30_000 + "\nE", "".join(f"ls f{n};" for n in range(9000)) + "ls > uv.lock"],
    ids=["one long row", "many commands"],
)
def test_a_line_too_large_to_take_apart_asks_if_a_rule_could_match(check, line):
    assert "cannot be parsed" in check(("shell", line), allow=ALLOW).reason
    assert type(check(("shell", line), mode="unrestricted", deny=["read(*.lock)"])) is Ask


def test_a_virtual_environment_named_like_a_secret_file_is_no_secret(project, check):
    project.write("app/.env/pyvenv.cfg", "")
    assert isinstance(check(("read", "app/.env"), risk=LOW), Allow)
    assert isinstance(check(("read", ".env"), risk=LOW), Ask)


@pytest.mark.parametrize(("mode", "says_so"), [("auto", True), ("edits", False)])
def test_only_auto_mode_gives_the_sandbox_as_a_reason_to_ask(check, mode, says_so):
    assert ("outside the sandbox" in check(("shell", "make"), mode=mode).reason) is says_so
