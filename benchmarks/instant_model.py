"""A loopback model that answers at once: some shell calls, and then "Done.". It notes when each request came."""

import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

Json = dict[str, Any]


class InstantModel(ThreadingHTTPServer):
    """Speaks OpenAI's chat completions and its Responses API.

    Attributes:
        first_request: The body of the first request.
        arrivals: When each request had been received whole.
        gaps: Seconds from the end of each reply to the next request: the agent's own time for a step.
    """

    def __init__(self, shell: tuple[str, str] | None = None, steps: int = 0) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.shell, self.steps = shell, steps
        self.first_request: Json = {}
        self.arrivals: list[float] = []
        self.gaps: list[float] = []
        self.replied = 0.0
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *_exception: object) -> None:
        self.shutdown()
        self.server_close()

    def handle_error(self, *_arguments: object) -> None:
        """An agent that exits drops its connection, which is no fault."""


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: InstantModel

    def log_message(self, *_arguments: object) -> None:
        pass

    def do_GET(self) -> None:
        self.send_error(404)

    def do_POST(self) -> None:
        body, model = self.rfile.read(int(self.headers["Content-Length"])), self.server
        model.arrivals.append(time.perf_counter())
        if model.replied:
            model.gaps.append(model.arrivals[-1] - model.replied)
        model.first_request = model.first_request or json.loads(body)
        number, call = len(model.arrivals), None
        if model.shell and number <= model.steps:
            call = {"name": model.shell[0], "arguments": json.dumps({model.shell[1]: f"true {number}"})}
        events = (_responses if self.path.endswith("/responses") else _chat)(number, call)
        data = "".join(f"data: {event}\n\n" for event in events).encode()
        head = f"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nContent-Length: {len(data)}\r\n\r\n"
        model.replied = time.perf_counter()
        self.wfile.write(head.encode() + data)


def _chat(number: int, call: Json | None) -> list[str]:
    head = {"id": f"reply_{number}", "object": "chat.completion.chunk", "created": 1, "model": "mock"}
    calls = [{"index": 0, "id": f"call_{number}", "type": "function", "function": call}]
    delta = {"role": "assistant"} | ({"tool_calls": calls} if call else {"content": "Done."})
    end = {"index": 0, "delta": {}, "finish_reason": "tool_calls" if call else "stop"}
    usage = {"prompt_tokens": 10, "completion_tokens": 10, "total_tokens": 20}
    chunks = [{"choices": [{"index": 0, "delta": delta, "finish_reason": None}]}, {"choices": [end], "usage": usage}]
    return [*(json.dumps(head | chunk) for chunk in chunks), "[DONE]"]


def _responses(number: int, call: Json | None) -> list[str]:
    words = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Done."}]}
    item = {"type": "function_call", "call_id": f"call_{number}", **call} if call else words
    response = {"id": f"reply_{number}", "usage": {"input_tokens": 10, "output_tokens": 10, "total_tokens": 20}}
    events = [
        {"type": "response.created", "response": {"id": response["id"]}},
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": response},
    ]
    return [json.dumps(event) for event in events]
