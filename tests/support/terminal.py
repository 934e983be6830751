"""Pygent in a real terminal: a tmux server of the test's own."""

import os
import shlex
import subprocess
import tempfile
import time

from tests.support.project import PYGENT, require


class Terminal:
    def __init__(self, folder, *args, size=(120, 36), program=PYGENT):
        require("tmux")
        self.sockets = tempfile.TemporaryDirectory()  # A socket's path must be short.
        line = f"{shlex.join([*program, *args])}; echo exit-status-$?; sleep 600"
        self.tmux("new-session", "-d", "-x", str(size[0]), "-y", str(size[1]), "-c", str(folder), "sh", "-c", line)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.tmux("kill-server")
        self.sockets.cleanup()

    def tmux(self, *args):
        command = ["tmux", "-u", "-f", os.devnull, "-S", f"{self.sockets.name}/s", *args]
        return subprocess.run(command, capture_output=True, text=True).stdout

    def screen(self):
        return self.tmux("capture-pane", "-p")

    def expect(self, text, seconds=60):
        deadline = time.monotonic() + seconds
        while text not in self.screen():
            assert time.monotonic() < deadline, f"{text!r} is not on the screen:\n{self.screen()}"
            time.sleep(0.05)

    def press(self, key):
        self.tmux("send-keys", key)

    def submit(self, text):
        self.tmux("send-keys", "-l", text)
        self.expect(text[:40])
        self.press("Enter")

    def approve(self, shown, seconds=60):
        self.expect(shown, seconds)
        self.expect("approve", seconds)
        time.sleep(1)  # An approval takes no key at first.
        self.press("y")
