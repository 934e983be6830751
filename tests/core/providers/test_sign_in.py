import json
import subprocess
import sys
from dataclasses import replace
from functools import partial

import pytest

from pygent import Agent, Settings
from pygent.config.credentials import stored_keys
from pygent.config.logins import edit_logins, logins_file, read_logins
from pygent.core.providers import ProviderError, endpoints
from pygent.core.providers.discovery import choose_provider
from pygent.core.providers.sign_in import chatgpt, openrouter
from pygent.core.providers.sign_in.methods import log_in, log_out
from pygent.errors import NoModelError, UsageError
from pygent.events import Notice
from pygent.testing import call
from pygent.tui.app import PygentApp
from tests.support import vendors
from tests.support.app import running
from tests.support.project import require
from tests.support.sign_in_server import CLIENT_ID, ScriptedUI, SignInServer, browse, signing_key
from tests.support.wire_server import chat, refusal, sse, whole

PLAN_LIMIT = {"code": "subscription_sharing_usage_limit_exceeded", "message": "The weekly cap is reached."}
AT_LIMIT = sse({"type": "response.failed", "response": {"error": PLAN_LIMIT}})


@pytest.fixture
def auth(project, wire, monkeypatch):
    """The sign-in server. The plan's models are served by `wire`."""
    with SignInServer() as server:
        monkeypatch.setattr(chatgpt, "ISSUER", server.url)
        monkeypatch.setattr(openrouter, "ORIGIN", server.url)
        monkeypatch.setattr(endpoints, "CHATGPT_PLAN", replace(endpoints.CHATGPT_PLAN, base_url=wire.url))
        yield server


@pytest.fixture
async def signed_in(auth):
    await log_in(ScriptedUI(auth.consent), Settings.load(), "chatgpt")


def expire_token():
    with edit_logins() as logins:
        logins.chatgpt.expires_at = 0


async def ask():
    provider, _ = choose_provider(Settings.load(llm={"temperature": 0.2, "max_tokens": 500}))
    try:
        return await provider.complete(vendors.START, vendors.TOOLS)
    finally:
        await provider.close()


async def test_chatgpt_registers_once_and_its_requests_keep_to_the_plans_rules(auth, wire):
    wire.pages["/models"] = whole({"models": [{"slug": "hidden", "visibility": "hide"}, {"slug": "gpt-6-luna"}]})
    ui = ScriptedUI("Continue with ChatGPT", partial(browse, auth))
    assert await log_in(ui, Settings.load()) == "chatgpt/gpt-6-luna"
    first_page = auth.page
    assert (first_page["client_id"], first_page["agent_name_hint"]) == ("dynamic_agent_client", "Pygent")
    assert logins_file().stat().st_mode & 0o777 == 0o600

    wire.answers = [vendors.openai()]
    assert (await ask()).usage.cost == 0
    (request,) = wire.requests
    assert (wire.headers[0]["Authorization"], request["tools"][0]["type"]) == ("Bearer access-token-1", "namespace")
    assert not request.keys() & {"temperature", "max_output_tokens"}

    await log_in(ScriptedUI("dev@example.invalid", auth.consent), Settings.load(), "chatgpt")
    assert (auth.page["client_id"], auth.page["ext_agent_host_id"]) == (CLIENT_ID, first_page["ext_agent_host_id"])


async def test_a_pasted_address_works_but_not_one_from_another_sign_in(auth):
    ui = ScriptedUI("nonsense", lambda url: auth.consent(url).replace("state=", "state=x"), auth.consent)
    assert await log_in(ui, Settings.load(), "chatgpt") == "chatgpt/gpt-6.2-sol"
    assert [text.startswith("That is not") for text in ui.shown[:3]] == [False, True, True]


@pytest.mark.parametrize(
    "fault",
    [
        {"claims": {"nonce": "another"}},
        {"claims": {"aud": "another"}},
        {"claims": {"iss": "http://another"}},
        {"claims": {"exp": 1}},
        {"key": "forged"},
        {"scope": "openid profile email"},
    ],
)
async def test_a_wrong_id_token_or_a_missing_scope_stores_no_token(auth, fault):
    vars(auth).update({"key": signing_key("forged")} if "key" in fault else fault)
    with pytest.raises(ProviderError, match=r"ID token|not allowed"):
        await log_in(ScriptedUI(auth.consent), Settings.load(), "chatgpt")
    assert "token-1" not in logins_file().read_text()


async def test_a_refusal_in_the_browser_is_reported_and_cancelling_stores_nothing(auth):
    refuse = lambda url: auth.consent(url).replace("code=the-code", "error=access_denied")  # noqa: E731
    with pytest.raises(ProviderError, match="access_denied"):
        await log_in(ScriptedUI(refuse), Settings.load(), "chatgpt")
    assert await log_in(ScriptedUI(None), Settings.load(), "openrouter") is None
    assert (read_logins().model, stored_keys()) == (None, {})


@pytest.mark.usefixtures("signed_in")
def test_processes_that_refresh_at_once_use_the_refresh_token_once(auth):
    expire_token()
    auth.refresh_delay = 1
    script = f"""
import asyncio
from pygent.core.providers.sign_in import chatgpt
chatgpt.ISSUER = {auth.url!r}
print("ready", flush=True)
input()
print(asyncio.run(chatgpt.access_token()))
"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    processes = [subprocess.Popen([sys.executable, "-c", script], **pipes) for _ in range(2)]
    assert [process.stdout.readline() for process in processes] == ["ready\n"] * 2
    for process in processes:
        print(file=process.stdin, flush=True)
    assert [process.communicate()[0] for process in processes] == ["access-token-2\n"] * 2
    assert [request["grant_type"] for request in auth.requests] == ["authorization_code", "refresh_token"]


@pytest.mark.usefixtures("signed_in")
async def test_a_token_that_is_refused_early_is_refreshed_once(auth, wire):
    wire.answers = [refusal(401, "Expired."), vendors.openai(), refusal(401, "No."), refusal(401, "No.")]
    await ask()
    with pytest.raises(ProviderError, match="pygent login chatgpt"):
        await ask()
    assert [headers["Authorization"][-1] for headers in wire.headers] == ["1", "2", "2", "3"]


@pytest.mark.usefixtures("signed_in")
async def test_an_outage_while_refreshing_is_retried_and_an_ended_sign_in_says_what_to_do(auth, wire):
    expire_token()
    auth.answers, wire.answers = [refusal(503, "Down.")], [vendors.openai()]
    assert (await ask()).text == "Reading."
    expire_token()
    auth.issued = 9
    with pytest.raises(ProviderError, match=r"invalid_grant.*pygent login chatgpt"):
        await ask()


@pytest.mark.usefixtures("signed_in")
async def test_tokens_are_redacted_in_output_and_unreadable_in_the_sandbox(project):
    require("bwrap")
    read = call("shell", command=f"cat {logins_file()}")
    (unconfined,), (confined,) = (await project.run(read)).outputs, (await project.run(read, mode="auto")).outputs
    assert ("host_id" in unconfined, "token-1" in unconfined, "host_id" in confined) == (True, False, False)


@pytest.mark.usefixtures("signed_in")
async def test_logging_out_revokes_the_token_and_forgets_the_model(auth):
    await log_out(ScriptedUI(), "chatgpt")
    assert auth.requests[-1]["token"] == "refresh-token-1"
    assert "token-1" not in logins_file().read_text()
    with pytest.raises(NoModelError):
        choose_provider(Settings.load())
    with pytest.raises(UsageError, match="Nothing is stored"):
        await log_out(ScriptedUI(), "chatgpt")


@pytest.mark.usefixtures("signed_in")
@pytest.mark.parametrize(
    ("fallbacks", "answer", "status", "asked"),
    [
        (["openai/gpt-4o"], False, "finished", 0),
        ([], True, "finished", 1),
        ([], False, "failed", 1),
        ([], None, "failed", 0),
    ],
)
async def test_at_the_plans_limit_only_a_paid_key_that_is_not_a_fallback_needs_approval(
    wire, monkeypatch, fallbacks, answer, status, asked
):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-paid")
    monkeypatch.setenv("OPENAI_BASE_URL", wire.url)
    wire.answers, questions = [AT_LIMIT, chat("Paid.")], []

    async def approve(request):
        questions.append(request)
        return answer

    settings = Settings.load(llm={"fallbacks": fallbacks})
    async with Agent(settings, approval_callback=None if answer is None else approve) as agent:
        *events, result = [event async for event in agent.stream("Go.")]
    assert (result.status, len(questions)) == (status, asked)
    assert ("sk-paid" in str([dict(headers) for headers in wire.headers])) == (status == "finished")
    assert "weekly cap" in result.error + "".join(event.text for event in events if isinstance(event, Notice))


async def test_openrouter_yields_a_key_and_wins_over_a_key_in_the_environment(auth, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "sk-dummy")
    await log_in(ScriptedUI(partial(browse, auth)), Settings.load(), "openrouter")
    assert stored_keys() == {"OPENROUTER_API_KEY": "sk-or-from-the-browser"}
    assert choose_provider(Settings.load())[0].model == "openrouter/openai/gpt-6.2-sol"


async def test_the_welcome_screen_signs_in_through_the_browser(auth, monkeypatch):
    monkeypatch.setattr("pygent.tui.screens.first_run.sandbox_obstacle", lambda _settings: "No sandbox, so no offer.")
    async with running(PygentApp(lambda: Agent(Settings.load())), (200, 40), opened=False) as user:
        await user.see("Continue with ChatGPT")
        await user.press("enter")
        await user.see("Open this address")
        await user.press("ctrl+y")
        assert user.app.clipboard.startswith(auth.url)
        user.app.run_worker(browse(auth, user.app.clipboard))
        await user.see("using your ChatGPT plan")
        await user.see("mode · chatgpt/gpt-6.2-sol")


def test_the_command_line_stores_a_server_and_uses_it(project, wire):
    wire.pages["/v1/models"] = whole({"data": [{"id": "small"}, {"id": "coder"}]})
    assert project.cli("login", input=f"9\n5\n{wire.url}/v1\nserver-key-1\n2\n").returncode == 0
    assert project.cli("-p", "Hi.").stdout == "Done.\n"
    assert (wire.requests[0]["model"], wire.headers[0]["Authorization"]) == ("coder", "Bearer server-key-1")
    assert json.loads(logins_file().read_text())["model"] == f"local-{wire.url.rpartition(':')[2]}/coder"
    assert "server-key-1" not in project.cli("config").stdout
    assert project.cli("logout").returncode == 0
    assert json.loads(logins_file().read_text()) == {"version": 1, "model": None, "servers": {}, "chatgpt": None}


def test_a_key_can_be_piped_in_and_a_forbidden_sign_in_is_not_offered(project):
    assert project.cli("login", "anthropic", input="sk-ant-piped\n").returncode == 0
    assert stored_keys() == {"ANTHROPIC_API_KEY": "sk-ant-piped"}
    assert [project.cli("login", name).returncode for name in ("claude", "copilot", "gemini")] == [2, 2, 1]


@pytest.mark.parametrize("text", ["{", '{"version": 2}', "[]"])
def test_a_damaged_or_newer_logins_file_is_named(project, text):
    project.write(logins_file(), text)
    with pytest.raises(UsageError, match=r"logins\.json.*pygent login"):
        Settings.load()
