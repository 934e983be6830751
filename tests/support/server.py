"""A loopback model server that streams OpenAI chat completions from a script."""

import json
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from pygent.messages import ToolCall


@dataclass
class HttpError:
    status: int
    message: str


class ModelServer(ThreadingHTTPServer):
    """Each step is words, a `pygent.testing.call` or an `HttpError`. After the last, `answer` decides."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.steps, self.requests, self.keys, self.pages = [], [], [], {}
        self.finish_reason = "stop"
        self.answer = lambda _request: "Done."
        self.origin = f"http://127.0.0.1:{self.server_port}"
        self.url = f"{self.origin}/v1"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self.shutdown()
        self.server_close()


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        page = self.server.pages.get(self.path)
        self.respond(404 if page is None else 200, "application/json", json.dumps(page))

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if not self.path.endswith("/chat/completions"):
            return self.do_GET()
        self.server.requests.append(request)
        self.server.keys.append(self.headers["Authorization"])
        step = self.server.steps.pop(0) if self.server.steps else self.server.answer(request)
        if isinstance(step, HttpError):
            return self.respond(step.status, "application/json", json.dumps({"error": {"message": step.message}}))
        head = {"id": "reply", "object": "chat.completion.chunk", "created": 1, "model": request["model"]}
        chunks = [{"choices": [{"index": 0, "delta": delta}]} for delta in self.deltas(step)]
        chunks.append({"choices": [{"index": 0, "delta": {}, "finish_reason": self.server.finish_reason}]})
        chunks.append({"choices": [], "usage": {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110}})
        events = [json.dumps(head | chunk) for chunk in chunks] + ["[DONE]"]
        return self.respond(200, "text/event-stream", "".join(f"data: {event}\n\n" for event in events))

    def deltas(self, step):
        if not isinstance(step, ToolCall):
            return [{"role": "assistant", "content": step[:3]}, {"content": step[3:]}]
        arguments = json.dumps(step.arguments)
        opening = {"id": f"call_{len(self.server.requests)}", "type": "function"}
        return [
            {"tool_calls": [{"index": 0, **opening, "function": {"name": step.name, "arguments": arguments[:1]}}]},
            {"tool_calls": [{"index": 0, "function": {"arguments": arguments[1:]}}]},
        ]

    def respond(self, status, kind, text):
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(text.encode())))
        self.end_headers()
        self.wfile.write(text.encode())
