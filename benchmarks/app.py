"""The real app in a pseudo-terminal: start-up, key latency, resume, memory, and processor use. Linux only."""

import fcntl
import json
import os
import pty
import re
import select
import statistics
import struct
import subprocess
import sys
import tempfile
import termios
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

MESSAGES = 2_000
REPLY = """The **parser** drops the last `token` when the line has no ending. Here is the fix, in reply {n}:

```python
def tokens(line: str) -> list[str]:
    return [word for word in line.split() if word]
```

- It keeps the order.
- It needs no new import.

"""
ESCAPES = re.compile(r"\x1b\[[0-9;?<>=$]*[a-zA-Z]")


class Model(BaseHTTPRequestHandler):
    """Streams Markdown at 100 tokens a second for 8 seconds, then asks to run a command."""

    def log_message(self, *_: object) -> None:
        """Stay quiet."""

    def handle(self) -> None:
        """Serve a connection, which breaks when a benchmark ends the app in mid-reply."""
        with suppress(ConnectionError):
            super().handle()

    def do_POST(self) -> None:
        """Stream the reply."""
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        began, text = time.monotonic(), "Streaming. " + "".join(REPLY.format(n=n) for n in range(20))
        for number in range(800):
            time.sleep(max(began + number / 100 - time.monotonic(), 0))
            self._send({"delta": {"content": text[number * 4 : number * 4 + 4]}})
        call = {"index": 0, "id": "one", "function": {"name": "shell", "arguments": '{"command": "touch x"}'}}
        self._send({"delta": {"tool_calls": [call]}, "finish_reason": "tool_calls"})
        self.wfile.write(b"data: [DONE]\n\n")

    def _send(self, choice: dict[str, object]) -> None:
        self.wfile.write(f"data: {json.dumps({'choices': [{'index': 0, **choice}]})}\n\n".encode())


class Running:
    """One run of pygent, in a terminal of 140 by 40."""

    def __init__(self, *flags: str) -> None:
        self._terminal, its_end = pty.openpty()
        fcntl.ioctl(its_end, termios.TIOCSWINSZ, struct.pack("4H", 40, 140, 0, 0))
        modes = termios.tcgetattr(its_end)
        modes[3] &= ~termios.ECHO  # Only what the app draws may count as shown.
        termios.tcsetattr(its_end, termios.TCSANOW, modes)
        self.began, self._seen = time.perf_counter(), b""
        argv = [sys.executable, "-m", "pygent", *flags]
        self._process = subprocess.Popen(argv, stdin=its_end, stdout=its_end, stderr=its_end, start_new_session=True)
        os.close(its_end)

    def __enter__(self) -> "Running":
        return self

    def __exit__(self, *_: object) -> None:
        self._process.kill()
        self._process.wait()
        os.close(self._terminal)

    def type(self, text: str) -> None:
        """Press keys, and forget what was drawn before."""
        self._seen = b""
        os.write(self._terminal, text.encode())

    def expect(self, text: str) -> float:
        """Wait until some text is drawn, and give the time."""
        while text not in ESCAPES.sub("", self._seen.decode(errors="ignore")):
            if not select.select([self._terminal], [], [], 30)[0]:
                raise SystemExit(f"{text!r} never showed.")
            self._seen += os.read(self._terminal, 1 << 16)
        return time.perf_counter()

    def watch(self, seconds: float) -> float:
        """Let time pass, and give the percentage of a core that the app used in it."""
        began, used = time.perf_counter(), self._processor_seconds()
        while (left := began + seconds - time.perf_counter()) > 0:
            if select.select([self._terminal], [], [], left)[0]:
                self._seen += os.read(self._terminal, 1 << 16)
        return 100 * (self._processor_seconds() - used) / seconds

    def key_delays(self, presses: int) -> list[float]:
        """Milliseconds from each key press to its character on the screen."""
        delays = []
        for number in range(presses):
            key, began = "αβγδεζηθικλμνξοπρστυφχψω"[number % 24], time.perf_counter()
            self.type(key)
            delays.append(1000 * (self.expect(key) - began))
            if number % 24 == 23 or number == presses - 1:
                self.type("\x15")
                self.expect("anything")
            self.watch(0.04)
        return delays

    def memory(self) -> float:
        """Resident MiB."""
        return int(Path(f"/proc/{self._process.pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE") / 2**20

    def _processor_seconds(self) -> float:
        threads = Path(f"/proc/{self._process.pid}/task").glob("*/schedstat")
        return sum(int(thread.read_text().split()[0]) for thread in threads) / 1e9


def long_session() -> str:
    """Store a session of many messages, and give its id."""
    from pygent import Settings
    from pygent.messages import AssistantMessage, UserMessage
    from pygent.session.storage import SessionStore

    session = SessionStore(Settings.load()).create()
    for number in range(MESSAGES // 2):
        session.add(UserMessage(f"Why does case {number} fail?"))
        session.add(AssistantMessage(REPLY.format(n=number)))
    session.close()
    return session.id


def report(what: str, figure: float, target: float | None, unit: str) -> None:
    """Print a figure beside its target."""
    verdict = f"target {target:g}{'  MISSED' * (figure > target)}" if target else "peers.py compares this"
    print(f"{what:<52}{figure:8.2f} {unit:<4} {verdict}", flush=True)


def measure(url: str) -> None:
    """Take all the figures."""
    model, starts = ("--model", "openai/bench", "--base-url", url), []
    for last in (False, False, True):
        with Running(*model) as app:
            app.type("typed early")
            starts.append(app.expect("typed early") - app.began)
            if last:
                app.expect("openai/bench")
                app.watch(1)
                empty = app.memory()
    report("Launch to typed text on screen, median of 3", statistics.median(starts), None, "s")

    with Running(*model, "--resume", long_session()) as app:
        painted = app.expect("Enter sends")
        report(f"First paint to {MESSAGES:,} messages resumed", app.expect("reply 999") - painted, 1, "s")
        app.watch(1)
        report("Key press to screen, 95th percentile", statistics.quantiles(app.key_delays(96), n=20)[-1], 16, "ms")
        for _ in range(60):
            app.type("\x1b[5~")
            app.watch(0.03)
        report("Memory of the transcript, after 60 pages up", app.memory() - empty, 50, "MiB")
        app.watch(1)
        report("Idle at the prompt", app.watch(4), 0.3, "%")
        app.type("go\r")
        app.expect("Streaming.")
        report("Streaming 100 tokens a second", app.watch(6), 25, "%")
        app.expect("approve")
        app.watch(1)
        report("Idle at an approval", app.watch(4), 0.3, "%")

    os.environ["PYGENT_TRANSPORT"] = "litellm"
    with Running(*model) as app:
        app.expect("openai/bench")
        report("Slowest key while litellm warms up", max(app.key_delays(144)), 100, "ms")


def main() -> None:
    """Measure in a scratch home and project, against a loopback model."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), Model)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    with tempfile.TemporaryDirectory() as scratch:
        path = os.environ["PATH"]
        os.environ.clear()
        os.environ.update(PATH=path, HOME=scratch, TERM="xterm-256color", LANG="C.UTF-8", OPENAI_API_KEY="dummy")
        (project := Path(scratch, "project")).mkdir()
        (config := Path(scratch, ".config", "pygent")).mkdir(parents=True)
        (config / "config.toml").write_text("[llm]\ncontext_window = 1000000\n")
        os.chdir(project)
        measure(f"http://127.0.0.1:{server.server_port}/v1")


if __name__ == "__main__":
    main()
