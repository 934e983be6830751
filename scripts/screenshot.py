"""Makes docs/screenshot.svg from the demo: `uv run python scripts/screenshot.py`."""

import asyncio
import os
import re
import tempfile
from pathlib import Path

from pygent.tui.app import PygentApp
from pygent.tui.approval.panel import QUIET
from pygent.tui.demo import TASK, demo_agent

TARGET = Path(__file__).parents[1] / "docs" / "screenshot.svg"


async def take(home: Path) -> str:
    """Approve the demo's calls up to its second test run, and picture the question about that."""
    app = PygentApp(lambda: demo_agent(home / "demo", delay=0), TASK)
    async with app.run_test(size=(120, 40)) as pilot, asyncio.timeout(120):
        approval = app.main.approval
        answered = None
        for key in ("y", "y", ""):
            while approval.prompt in (None, answered):
                await pilot.pause(0.1)
            answered = approval.prompt
            await pilot.pause(QUIET + 1)
            await pilot.press(*key)
        return app.export_screenshot()


def main() -> None:
    """Write the picture, with no font to fetch and nothing of this machine in it."""
    with tempfile.TemporaryDirectory() as scratch:
        path = os.environ["PATH"]
        os.environ.clear()
        os.environ.update(HOME=str(home := Path(scratch).resolve()), PATH=path)
        picture = asyncio.run(take(home))
    if home.name in picture:
        raise SystemExit("The scratch folder's path is on the screen, so the picture was not written.")
    picture = re.sub(r"\s*@font-face \{.*?\}", "", picture, flags=re.DOTALL)
    picture = picture.replace("Fira Code, monospace", "Fira Code, Menlo, Consolas, DejaVu Sans Mono, monospace")
    picture = picture.replace("<svg ", '<svg xml:space="preserve" ', 1)  # Or some viewers drop the indentation.
    TARGET.write_text(re.sub(r"terminal-\d+", "terminal", picture), encoding="utf-8")


if __name__ == "__main__":
    main()
