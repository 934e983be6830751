"""`pygent init`."""

import click

from pygent.commands._options import Options

PROMPT = "<!-- Instructions for pygent in this project: conventions, commands, what to leave alone. -->\n"


@click.command("init")
@click.pass_obj
def command(options: Options) -> None:
    """Write a starting .pygent/ folder. Files that exist are kept."""
    import tomli_w

    from pygent.config.project import detect
    from pygent.errors import UsageError

    root = options.settings().root
    folder = root / ".pygent"
    if folder.is_symlink():
        raise UsageError(".pygent is a symlink, and pygent does not write through one. Replace it with a folder.")
    folder.mkdir(exist_ok=True)
    config = tomli_w.dumps({"version": 1, "project": detect(root).model_dump(exclude_none=True)})
    for name, text in {"config.toml": config, "prompt.md": PROMPT}.items():
        try:
            with (folder / name).open("x", encoding="utf-8") as file:
                file.write(text)
            click.echo(f"Wrote .pygent/{name}")
        except FileExistsError:
            click.echo(f"Kept .pygent/{name}")
