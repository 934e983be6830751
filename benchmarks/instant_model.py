"""A loopback model that answers at once: some shell calls, and then "Done.". It notes when each request came."""

import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

Json = dict[str, Any]


class InstantModel(ThreadingHTTPServer):
    """Speaks each API that pygent calls directly.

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
        if self.path.endswith("/api/show"):
            self._send(json.dumps({"capabilities": ["tools"]}))
            return
        model.arrivals.append(time.perf_counter())
        if model.replied:
            model.gaps.append(model.arrivals[-1] - model.replied)
        model.first_request = model.first_request or json.loads(body)
        number, call = len(model.arrivals), None
        if model.shell and number <= model.steps:
            call = {"name": model.shell[0], "arguments": json.dumps({model.shell[1]: f"true {number}"})}
        speakers = {"/responses": _responses, "/messages": _anthropic, "alt=sse": _gemini, "/api/chat": _ollama}
        speak = next((speak for ending, speak in speakers.items() if self.path.endswith(ending)), _chat)
        text = "".join(f"{event}\n" if speak is _ollama else f"data: {event}\n\n" for event in speak(number, call))
        model.replied = time.perf_counter()
        self._send(text)

    def _send(self, text: str) -> None:
        head = f"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nContent-Length: {len(text)}\r\n\r\n"
        self.wfile.write((head + text).encode())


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


def _anthropic(number: int, call: Json | None) -> list[str]:
    block: Json = {"type": "text", "text": "Done."}
    if call:
        block = {
            "type": "tool_use",
            "id": f"call_{number}",
            "name": call["name"],
            "input": json.loads(call["arguments"]),
        }
    events = [
        {"type": "message_start", "message": {"usage": {"input_tokens": 10}}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": {"output_tokens": 10}},
        {"type": "message_stop"},
    ]
    return [json.dumps(event) for event in events]


def _gemini(_number: int, call: Json | None) -> list[str]:
    part = (
        {"functionCall": {"name": call["name"], "args": json.loads(call["arguments"])}} if call else {"text": "Done."}
    )
    candidate = {"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}
    return [json.dumps({"candidates": [candidate], "usageMetadata": {"promptTokenCount": 10}})]


def _ollama(_number: int, call: Json | None) -> list[str]:
    message: Json = {"content": "Done."}
    if call:
        message = {"tool_calls": [{"function": {"name": call["name"], "arguments": json.loads(call["arguments"])}}]}
    return [json.dumps({"message": message, "done": True, "prompt_eval_count": 10, "eval_count": 10})]
