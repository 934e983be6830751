"""How much five configured MCP servers add to the time until the app has its agent and shows a typed word."""

import os
import pty
import select
import signal
import statistics
import subprocess
import sys
import tempfile
import termios
import time
from pathlib import Path

SERVER = Path(__file__).resolve().parents[1] / "examples" / "mcp_server.py"
MODEL = '[llm]\nmodel = "openai/unused"\nbase_url = "http://127.0.0.1:1/v1"\n'
ROUNDS = 8
TARGET_MS = 100


def wait_for(screen: int, text: bytes) -> None:
    """Read the terminal until it has shown some text."""
    shown = b""
    while text not in shown:
        if not select.select([screen], [], [], 30)[0]:
            raise TimeoutError(f"The app never showed {text!r}.")
        shown += os.read(screen, 65536)


def time_to_type(folder: Path, servers: int) -> float:
    """Milliseconds from the launch until the status line names the model and a word typed then is on the screen."""
    entries = (f"[mcp.servers.s{n}]\ncommand = '{sys.executable}'\nargs = ['{SERVER}']\n" for n in range(servers))
    (folder / "config.toml").write_text(MODEL + "".join(entries))
    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (40, 120))
    variables = {"HOME": str(folder), "PATH": os.environ["PATH"], "TERM": "xterm-256color", "LANG": "C.UTF-8"}
    argv = [sys.executable, "-m", "pygent", "--config", str(folder / "config.toml")]
    streams = {"stdin": terminal, "stdout": terminal, "stderr": terminal}
    started = time.perf_counter()
    with subprocess.Popen(argv, cwd=folder / "project", env=variables, start_new_session=True, **streams) as app:
        try:
            wait_for(screen, b"openai/unused")
            os.write(screen, b"\x1b[200~quince\x1b[201~")
            wait_for(screen, b"quince")
            return (time.perf_counter() - started) * 1000
        finally:
            os.killpg(app.pid, signal.SIGKILL)  # Any server that has started ends with its input.
            os.close(screen)
            os.close(terminal)


def main() -> None:
    """Mix the two launches, so that a drifting load and the previous launch's leavings fall on both."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "project" / ".pygent").mkdir(parents=True)
        time_to_type(folder, 0)
        times: dict[int, list[float]] = {0: [], 5: []}
        for servers in (0, 5, 5, 0) * (ROUNDS // 2):
            times[servers].append(time_to_type(folder, servers))
    without, with_five = map(statistics.median, times.values())
    print(f"Time until the user can type, no server:    {without:.0f} ms")
    print(f"Time until the user can type, five servers: {with_five:.0f} ms")
    print(f"Added: {with_five - without:.0f} ms (target: under {TARGET_MS} ms; medians of {ROUNDS})")


if __name__ == "__main__":
    main()
