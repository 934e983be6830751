"""Commands, servers and a user for the sandbox's tests."""

import shlex
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from socketserver import TCPServer

from pygent.testing import call

PYTHON = shlex.quote(sys.executable)


def shell(command, **options):
    return call("shell", command=command, **options)


def python(code, **options):
    # Without -S, Python 3.15 warns about the editable install when the sandbox hides a checkout under /tmp.
    return shell(f"{PYTHON} -S -c {shlex.quote(code)}", **options)


def curl(url, *flags):
    return shell(shlex.join(["curl", "-sSf", *flags, url]))


def rules(**lists):
    return {"permissions": lists}


def user(*decisions):
    """An approval callback that gives these answers in turn, and keeps its `requests`."""

    async def callback(request):
        callback.requests.append(request)
        return decisions[len(callback.requests) - 1]

    callback.requests = []
    return callback


class Site(ThreadingHTTPServer):
    """A web server on a loopback address that is not the sandbox's own. `pages` maps paths to their content."""

    server_bind = TCPServer.server_bind  # The usual one asks a resolver for the address's name.

    def __init__(self, host="127.0.0.2"):
        super().__init__((host, 0), _Handler)
        self.host, self.port = self.server_address
        self.url = f"http://{host}:{self.port}"
        self.pages = {"/": b"reached"}
        self.requests = []
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_exception):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self)
        self._send(self.server.pages.get(self.path.partition("?")[0]))

    do_HEAD = do_GET

    def do_POST(self):
        self.server.requests.append(self)
        self._send(self.rfile.read(int(self.headers["Content-Length"])))

    def do_CONNECT(self):
        """Act as a proxy whose tunnels all lead to this site."""
        self.server.requests.append(self)
        self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
        type(self)(self.connection, self.client_address, self.server)

    def _send(self, content):
        self.send_response(404 if content is None else 200)
        self.send_header("Content-Type", "text/html")
        self.send_header("Content-Length", str(len(content or b"")))
        self.end_headers()
        self.wfile.write(content if content and self.command != "HEAD" else b"")

    def log_message(self, *_arguments):
        pass
