"""What the provider layer adds to a start and to a step, in processor time."""

import subprocess
import sys
import time

from instant_model import InstantModel

from pygent.core.providers.encoder import Dialect, Encoder
from pygent.messages import AssistantMessage, Message, ToolCall, ToolMessage

FIRST_REQUEST = """
import asyncio, sys, time
from pygent.core.providers import LLMProvider
began = time.process_time()
provider = LLMProvider("openai/gpt-4o", "sk-dummy", base_url=sys.argv[1])
asyncio.run(provider.complete([{"role": "user", "content": "hello"}]))
print(time.process_time() - began)
"""


def first_request() -> float:
    """Seconds from making a provider to its first reply, in a new process."""
    with InstantModel() as model:
        return min(float(subprocess.check_output([sys.executable, "-c", FIRST_REQUEST, model.url])) for _ in range(3))


def encoding(messages: int, steps: int = 100) -> float:
    """Seconds to encode a long history once more, after one more step."""
    history: list[Message] = []
    for number in range(messages // 2 + steps):
        call = ToolCall(f"call_{number}", "shell", {"command": f"echo {number}"})
        history += [AssistantMessage("", (call,)), ToolMessage(call.id, "shell", "output\n" * 30)]
    encoder = Encoder("openai/any", Dialect())
    encoder.encode(history[:messages])
    began = time.process_time()
    for step in range(1, steps + 1):
        encoder.encode(history[: messages + 2 * step])
    return (time.process_time() - began) / steps


if __name__ == "__main__":
    print(f"First request on the direct transport: {first_request() * 1000:.0f} ms (target: under 200)")
    print(f"Encoding 5,000 messages, each step: {encoding(5000) * 1000:.1f} ms (target: under 3)")
