"""How each agent is pointed at a loopback model, with its telemetry and update checks off."""

import json
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path


@dataclass
class Setup:
    """One agent's command lines, variables, and files under its scratch home."""

    task: list[str]
    app: list[str] | None = None
    env: dict[str, str] = field(default_factory=dict)
    files: dict[str, str] = field(default_factory=dict)


@dataclass
class Contender:
    """An agent: its program, its shell tool's name and argument, and its set-up for a model's URL and a repository."""

    program: str
    shell: tuple[str, str] | None
    setup: Callable[[str, Path], Setup]


def _pygent(model: str = "openai/mock", transport: str = "direct", program: str = "pygent") -> Contender:
    def setup(url: str, _repository: Path) -> Setup:
        flags = ["--model", model, "--base-url", url, "--mode", "unrestricted"]
        files = {".config/pygent/config.toml": "[llm]\ncontext_window = 10_000_000\n"}  # As pi has it: no compaction.
        return Setup([*flags, "-p", "hi"], flags, {"PYGENT_TRANSPORT": transport}, files)

    return Contender(program, ("shell", "command"), setup)


def _bare_litellm(url: str, _repository: Path) -> Setup:
    request = f"model='openai/mock', api_base='{url}', stream=True, messages=[dict(role='user', content='hi')]"
    script = f"import litellm; list(litellm.completion({request}))"
    return Setup(["-c", script], env={"LITELLM_OFFLINE_MODE": "true", "LITELLM_MODE": "PRODUCTION"})


def _bare_libraries(url: str, _repository: Path) -> Setup:
    """The least that any program on pygent's libraries takes: one pydantic model, and one request."""
    script = f"""
import gc, sys
gc.disable()
sys.modules["httpx._main"] = sys.modules["h2"] = None
import asyncio, click, httpx, pydantic
body = pydantic.create_model("Body", model=str, messages=list)(model="mock", messages=[]).model_dump()
asyncio.run(httpx.AsyncClient(verify=False, trust_env=False).post("{url}/chat/completions", json=body))
"""
    return Setup(["-c", script])


def _pi(url: str, _repository: Path) -> Setup:
    models = [{"id": "mock", "contextWindow": 10_000_000}]
    provider = {"baseUrl": url, "api": "openai-completions", "apiKey": "dummy", "models": models}
    flags = ["--provider", "mock", "--model", "mock"]
    files = {".pi/agent/models.json": json.dumps({"providers": {"mock": provider}})}
    return Setup([*flags, "-p", "hi"], flags, {"PI_OFFLINE": "1", "PI_TELEMETRY": "0"}, files)


def _vibe(url: str, _repository: Path) -> Setup:
    config = f"""
active_model = "mock"
enable_telemetry = false
enable_update_checks = false
enable_auto_update = false
providers = [{{ name = "mock", api_base = "{url}", api_key_env_var = "OPENAI_API_KEY" }}]
models = [{{ name = "mock", provider = "mock", alias = "mock" }}]
"""
    flags = ["--trust", "--auto-approve", "--legacy-harness"]
    return Setup([*flags, "-p", "hi"], flags, files={".vibe/config.toml": config})


def _codex(url: str, repository: Path) -> Setup:
    config = f"""
model = "mock"
model_provider = "mock"
check_for_update_on_startup = false
analytics.enabled = false
model_providers.mock = {{ name = "mock", base_url = "{url}", env_key = "OPENAI_API_KEY", wire_api = "responses" }}
projects."{repository}".trust_level = "trusted"
"""
    return Setup(["exec", "hi"], [], files={".codex/config.toml": config})


def _aider(url: str, _repository: Path) -> Setup:
    quiet = ["--no-analytics", "--no-check-update", "--no-show-release-notes", "--yes-always"]
    flags = ["--model", "openai/gpt-4o", *quiet]
    return Setup([*flags, "-m", "hi"], flags, {"OPENAI_API_BASE": url, "LITELLM_LOCAL_MODEL_COST_MAP": "True"})


CONTENDERS = {
    "pygent": _pygent(),
    "pygent-responses": _pygent("openai/responses/gpt-6.2-sol"),
    "pygent-anthropic": _pygent("anthropic/claude-sonnet-5-5"),
    "pygent-gemini": _pygent("gemini/gemini-3.1-pro-preview"),
    "pygent-ollama": _pygent("ollama/mock"),
    "pygent-litellm": _pygent(transport="litellm"),
    "pygent-baseline": _pygent(program="pygent-baseline"),  # Another build of pygent, under this name on PATH.
    "bare-litellm": Contender(sys.executable, None, _bare_litellm),
    "bare-libraries": Contender(sys.executable, None, _bare_libraries),
    "pi": Contender("pi", ("bash", "command"), _pi),
    "codex": Contender("codex", ("exec_command", "cmd"), _codex),
    "vibe": Contender("vibe", ("bash", "command"), _vibe),
    "aider": Contender("aider", None, _aider),
}
