import pytest

from pygent import Settings
from pygent.errors import UsageError

SAME = {
    "toml": '[llm]\nmodel = "é"\n[debug]\nlog_level = "off"\n[tui]\nshow_tool_panel = false\n',
    "yaml": "llm:\n  model: é\ndebug:\n  log_level: off\ntui:\n  show_tool_panel: no\nproject:\n",
    "json": '{"llm": {"model": "é"},\n"debug": {"log_level": "off"},\n"tui": {"show_tool_panel": false}}\n',
}
ALIASES = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(12))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("ending", SAME)
def test_every_format_and_encoding_loads_the_same(project, ending, encoding):
    folder = project.home / ".config/pygent"
    project.write(folder / f"config.{ending}", SAME[ending].replace("\n", "\r\n").encode(encoding))
    project.write(folder / ".env", 'GROQ_API_KEY=abc\r\n\r\nbroken line\r\nexport B="b c"\r\n'.encode(encoding))
    settings = Settings.load()
    assert (settings.llm.model, settings.debug.log_level, settings.tui.show_tool_panel) == ("é", "off", False)
    assert [settings.provenance.variables[name] for name in ("GROQ_API_KEY", "B")] == ["abc", "b c"]
    assert "line 3" in settings.provenance.notices[0]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("c.yaml", "llm:\n  model: a\n  modle: b\n", 'line 3: unknown key "modle"'),
        ("c.yaml", "llm:\n\tmodel: a\n", "line 2"),
        ("c.yaml", "llm:\n  model: a\n  model: b\n", 'line 3: "model" is given twice'),
        ("c.yaml", "- llm\n", "expected sections"),
        ("c.yaml", "llm: !!python/name:os.getcwd\n", "line 1"),
        ("c.yaml", "llm: &a [*a]\n", "nested too deeply"),
        pytest.param("c.yaml", ALIASES, "more than 50,000 values", id="aliases"),
        ("c.json", '{\n"llm": {\n"max_tokens": "x"}}', "line 3: llm.max_tokens"),
        ("c.json", '{\n"llm": }', "line 2"),
        ("c.json", '{\n"llm": \u201ca\u201d}', "line 2: .* curly quotes"),
        ("c.toml", '[llm]\nmodel =\xa0"a"\n', "line 2: .* no-break space"),
        ("c.json", '{"llm": {}, "llm": {}}', "given twice"),
        ("c.toml", '[permissions]\ndeny = [\n"shell(a)",\n"shel(b)"]', 'line 4: .* Did you mean "shell"'),
        ("c.toml", '[permissions]\nallow = ["pytest"]', "line 2: .* is not a rule"),
    ],
)
def test_a_wrong_file_names_its_line(project, name, text, message):
    with pytest.raises(UsageError, match=message):
        Settings.load(config_file=project.write(name, text))


def test_two_configs_in_one_folder_are_refused(project):
    project.write(".pygent/config.toml", "")
    project.write(".pygent/config.yml", "")
    with pytest.raises(UsageError, match="Merge them"):
        Settings.load()


def test_rules_and_hooks_add_up(project):
    text = '[permissions]\ndeny = ["tool({0})"]\n[[hooks]]\nevent = "turn_end"\ncommand = "{0}"\n'
    project.user_config(text.format("a"))
    settings = Settings.load(config_file=project.write("more.toml", text.format("b")), permissions={"deny": []})
    assert settings.permissions.deny == ["tool(a)", "tool(b)"]
    assert [hook.command for hook in settings.hooks] == ["a", "b"]
