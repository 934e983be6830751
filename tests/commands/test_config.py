def test_config_shows_origins_and_masks_keys(project):
    path = project.user_config(
        '[llm]\napi_key = "sk-secret"\nbase_url = "http://me:hunter2@127.0.0.1:1"\n'
        f'[mcp.servers.a]\ncommand = "café"\nargs = ["--api-key", "hunter2", "ghp_{"hunter2" * 5}"]\n'
    )
    shown = project.cli("config").stdout
    assert str(path) in next(line for line in shown.splitlines() if line.startswith("llm.api_key"))
    assert "sk-secret" not in shown
    assert "hunter2" not in shown
    assert "café" in shown


def test_init_writes_a_config_that_loads_and_keeps_what_exists(project):
    project.write("Cargo.toml", '[package]\nname = "crab"\n')
    project.write(".pygent/prompt.md", "mine")
    assert project.cli("init").returncode == 0
    assert project.read(".pygent/prompt.md") == b"mine"
    assert any("cargo test" in line and "config.toml" in line for line in project.cli("config").stdout.splitlines())


def test_explain_names_the_rule_that_decides_and_its_file(project):
    path = project.user_config('[permissions]\ndeny = ["shell(touch *)"]\n')
    denied = project.cli("config", "explain", "ls && env touch a").stdout
    assert denied.startswith("deny")
    assert f"shell(touch *)  ({path})" in denied
    asked = project.cli("--allow", "shell(ls *)", "config", "explain", "ls | make all").stdout
    assert asked.startswith("ask")
    assert "allow: shell(make all *)" in asked
