"""A loopback server that sends exactly the bytes that a test gives it, in any provider's format."""

import json
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl

from pygent.core.providers.retries import RetryPolicy

QUICK = RetryPolicy(base_delay=0.001, import_notice_delay=600)


@dataclass
class Answer:
    """`pieces` are text to send, or seconds to keep silent. `drop` cuts the connection in place of a proper end."""

    pieces: list
    status: int = 200
    headers: dict = field(default_factory=dict)
    drop: bool = False
    kind: str = "text/event-stream"


def sse(*events, named=False, **options):
    lines = [
        (f"event: {e['type']}\n" if named else "") + f"data: {json.dumps(e, ensure_ascii=False)}\n\n" for e in events
    ]
    return Answer(lines, **options)


def whole(body, status=200, **headers):
    named = {name.replace("_", "-"): value for name, value in headers.items()}
    return Answer([json.dumps(body)], status, named, kind="application/json")


def refusal(status, message, **headers):
    return whole({"error": {"message": message}}, status, **headers)


def chat(*deltas, finish="stop", usage=None, **options):
    """OpenAI's chat stream. A delta is a dict, or words."""
    head = {"id": "reply", "object": "chat.completion.chunk", "created": 1, "model": "scripted"}
    choices = [{"index": 0, "delta": {"content": delta} if isinstance(delta, str) else delta} for delta in deltas]
    chunks = [head | {"choices": [choice]} for choice in choices]
    if not finish:
        return sse(*chunks, **options)
    chunks.append(head | {"choices": [{"index": 0, "delta": {}, "finish_reason": finish}]})
    chunks.append(head | {"choices": [], "usage": usage or {"prompt_tokens": 1000, "completion_tokens": 100}})
    answer = sse(*chunks, **options)
    answer.pieces.append("data: [DONE]\n\n")
    return answer


def piece(name=None, arguments="", **fields):
    """A delta with one piece of a call."""
    function = {"arguments": arguments} | ({"name": name} if name else {})
    return {"tool_calls": [{"type": "function", "function": function, **fields}]}


class WireServer(ThreadingHTTPServer):
    """Gives `answers` in order, and then what `otherwise` makes of the request. `pages` answer by path, unrecorded."""

    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.answers, self.requests, self.headers, self.paths, self.pages = [], [], [], [], {}
        self.otherwise = lambda request: chat("Done.")
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        self.closing = threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        """Clients hang up on stalled answers."""


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def do_GET(self):
        self.send(self.server.pages.get(self.path) or refusal(404, "Not found."))

    def do_POST(self):
        server, body = self.server, self.rfile.read(int(self.headers["Content-Length"]))
        is_form = "urlencoded" in self.headers.get("Content-Type", "")
        request = dict(parse_qsl(body.decode())) if is_form else json.loads(body)
        if not (answer := server.pages.get(self.path)):
            server.requests.append(request)
            server.headers.append(self.headers)
            server.paths.append(self.path)
            answer = server.answers.pop(0) if server.answers else server.otherwise(request)
        self.send(answer)

    def send(self, answer):
        server = self.server
        self.send_response(answer.status)
        for name, value in {"Content-Type": answer.kind, "Transfer-Encoding": "chunked", **answer.headers}.items():
            self.send_header(name, value)
        self.end_headers()
        for text in answer.pieces:
            if isinstance(text, str):
                self.wfile.write(b"%x\r\n%b\r\n" % (len(text.encode()), text.encode()))
            else:
                server.closing.wait(text)
        self.close_connection = answer.drop
        if not answer.drop:
            self.wfile.write(b"0\r\n\r\n")
