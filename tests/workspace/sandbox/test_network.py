import asyncio
import os
import signal
import socket
import threading
import urllib.request
from contextlib import closing

import pytest

from pygent import Decision, Settings
from pygent.config.rules import Rule
from pygent.core.permissions import hosts
from pygent.core.permissions.hosts import decide_host
from pygent.core.permissions.policy import Allow, Ask, Deny, Policy
from pygent.events import Notice
from pygent.testing import call
from pygent.workspace import process
from pygent.workspace.process import Launch
from pygent.workspace.sandbox import Sandbox
from pygent.workspace.sandbox.call import Destination, SandboxedCall
from pygent.workspace.sandbox.network import upstream
from pygent.workspace.sandbox.network.addresses import canonical_host, is_public
from tests.support.project import require, until
from tests.support.sandbox import PYTHON, Site, curl, rules, shell, user

ALLOWED = rules(allow=["net(127.0.0.2)"])


@pytest.fixture(autouse=True)
def lookups(monkeypatch):
    """Every name leads to the test's own site, and no real resolver is asked."""
    require("curl")
    names = []

    async def resolve(host):
        names.append(host)
        return ["127.0.0.2"]

    monkeypatch.setattr(upstream, "resolve", resolve)
    return names


@pytest.mark.parametrize(
    ("host", "kind", "lists", "verdict"),
    [
        ("a.test", "host", {}, Ask),
        ("a.test", "host", {"allow": ["net(A.test.)"]}, Allow),
        ("a.test", "host", {"allow": ["net(*.test)"]}, Allow),
        ("a.test", "host", {"allow": ["web(a.test)", "tool(*)", "shell(*)"]}, Ask),
        ("a.test", "host", {"allow": ["net(a.test)"], "deny": ["web(*.test)"]}, Deny),
        ("a.test", "host", {"allow": ["net(a.test)"], "ask": ["net(*)"]}, Ask),
        ("a.test", "private", {"allow": ["net(*)"]}, Ask),
        ("a.test", "private", {"allow": ["net(*)", "net(a.test)"]}, Allow),
        ("fd00::1", "private", {"allow": ["net([fd00:0::1])"]}, Allow),
        ("xn--bcher-kva.test", "host", {"deny": ["net(bücher.test)"]}, Deny),
    ],
)
def test_the_table_of_hosts(host, kind, lists, verdict):
    policy = Policy("/", "auto", **{name: tuple(map(Rule.parse, texts)) for name, texts in lists.items()})
    assert type(decide_host(Destination(host, 443, kind), policy)) is verdict


def test_an_address_has_one_spelling_and_private_ones_are_known():
    assert {canonical_host(host) for host in ("127.2", "0x7f.0.0.2", "2130706434", "::ffff:7f00:2")} == {"127.0.0.2"}
    assert not any(map(is_public, ("10.0.0.1", "100.64.0.1", "fe80::1", "::ffff:10.0.0.1", "64:ff9b::a00:1")))


async def test_an_allowed_host_is_reached_in_every_way(boxed, site, either_user):
    steps = curl(site.url), curl(site.url, "--proxytunnel"), curl(site.url, "--data", "sent")
    assert (await boxed.run(*steps, mode="auto", config=ALLOWED)).outputs == ["reached", "reached", "sent"]


async def test_the_proxy_is_the_only_way_out(boxed, site):
    run = await boxed.run(curl(site.url, "--noproxy", "*"), mode="auto", config=ALLOWED)
    assert (run.oks, site.requests) == ([False], [])
    run = await boxed.run(curl(site.url, "--noproxy", "*"), mode="auto", config={"sandbox": {"network": True}})
    assert run.oks == [True]


async def test_with_nobody_to_ask_a_host_is_refused_with_its_rule_and_never_looked_up(boxed, site, lookups):
    run = await boxed.run(curl(f"http://a.test:{site.port}"), mode="auto")
    assert "--allow 'net(a.test)'" in run.outputs[0]
    assert (lookups, site.requests) == ([], [])


async def test_a_wildcard_does_not_reach_a_private_address(boxed, site):
    run = await boxed.run(
        curl(f"http://a.test:{site.port}"), curl(site.url), mode="auto", config=rules(allow=["net(*)"])
    )
    assert all("private address" in output for output in run.outputs)
    assert not site.requests


@pytest.mark.parametrize(("scope", "questions"), [(None, [2, 4]), ("session", [1, 2]), ("project", [1, 1])])
async def test_an_answer_lasts_for_the_command_the_session_or_the_project(boxed, site, monkeypatch, scope, questions):
    monkeypatch.setitem(hosts.REGISTRIES, "the test's registry", ("index.test", "files.test"))
    answer = Decision(True, rules=("net(index.test)", "net(files.test)"), scope=scope) if scope else True
    asked = user(*[answer] * 4)
    line = shell(
        f"curl -sSf -Z http://index.test:{site.port} http://files.test:{site.port} http://files.test:{site.port}"
    )
    for count in questions:
        run = await boxed.run(line, line, mode="auto", approval_callback=asked)
        assert (run.oks, len(asked.requests)) == ([True, True], count), run.outputs
    assert asked.requests[0].rules == ("net(index.test)", "net(files.test)")
    assert asked.requests[0].command.startswith("curl")


async def test_a_refusal_is_asked_for_once_and_reaches_the_model(boxed, site):
    asked = user(Decision(False, reason="use the vendored copy"))
    run = await boxed.run(shell(f"curl -sf {site.url} || curl -sf {site.url}"), mode="auto", approval_callback=asked)
    assert run.outputs[0].count("use the vendored copy") == len(asked.requests) == 1
    assert not site.requests


async def test_the_timeout_pauses_while_the_user_thinks(boxed, site):
    async def slowly(request):
        await asyncio.sleep(4)
        return True

    run = await boxed.run(shell(f"curl -sSf {site.url}", timeout=3), mode="auto", approval_callback=slowly)
    assert run.outputs == ["reached"]


async def test_a_command_that_gave_up_waits_for_the_answer(boxed, site):
    async def too_late(request):
        boxed.write("asked", "")
        await until((boxed.root / "gave-up").exists)
        await asyncio.sleep(1)
        return True

    line = f"curl -s {site.url} & until [ -e asked ]; do sleep 0.05; done; kill $!; touch gave-up; false"
    assert "Run it again" in (await boxed.run(shell(line), mode="auto", approval_callback=too_late)).outputs[0]


async def test_an_interrupt_withdraws_the_question(boxed, site):
    withdrawn = asyncio.Event()

    async def interrupt(request):
        agent.interrupt()
        try:
            await asyncio.Event().wait()
        finally:
            withdrawn.set()

    async with boxed.agent(curl(site.url), mode="auto", approval_callback=interrupt) as agent:
        assert (await agent.execute_task("Fetch it.")).status == "interrupted"
        assert withdrawn.is_set()


async def test_the_users_own_proxy_is_used_and_its_password_is_not_shown(boxed, site, monkeypatch):
    for name in ("HTTP_PROXY", "HTTPS_PROXY"):
        monkeypatch.setenv(name, f"http://me:pass%20word@{site.host}:{site.port}")
    monkeypatch.delenv("NO_PROXY")
    site.pages["http://a.test/page"] = b"through the proxy"
    steps = curl("http://a.test/page"), curl("http://a.test:8080", "--proxytunnel"), shell("env | grep -c pass%20word")
    run = await boxed.run(*steps, mode="auto", config=rules(allow=["net(a.test)"]))
    assert [output.split("\n")[0] for output in run.outputs] == ["through the proxy", "reached", "0"]
    assert [request.path for request in site.requests] == ["http://a.test/page", "a.test:8080", "/"]
    assert [request.headers["Proxy-Authorization"] for request in site.requests] == ["Basic bWU6cGFzcyB3b3Jk"] * 2 + [
        None
    ]


async def test_the_users_socks_proxy_is_used(boxed, monkeypatch):
    heard = []

    def serve():
        with listener.accept()[0] as client:
            for reply in (b"\5\2", b"\1\0", b"\5\0\0\1" + bytes(6), b"HTTP/1.0 200 OK\r\n\r\nthrough SOCKS"):
                heard.append(client.recv(4096))
                client.sendall(reply)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve, daemon=True).start()
        monkeypatch.setenv("HTTP_PROXY", f"socks5://me:word@127.0.0.1:{listener.getsockname()[1]}")
        monkeypatch.delenv("NO_PROXY")
        run = await boxed.run(curl("http://a.test/"), mode="auto", config=rules(allow=["net(a.test)"]))
    assert run.outputs == ["through SOCKS"]
    assert heard[1:3] == [b"\1\2me\4word", b"\5\1\0\3\6a.test\0\x50"]


async def test_bad_requests_and_dead_hosts_get_a_clear_answer(boxed):
    with socket.socket() as closed:
        closed.bind(("127.0.0.2", 0))
        steps = shell("curl -s $http_proxy"), curl(f"http://127.0.0.2:{closed.getsockname()[1]}")
        run = await boxed.run(*steps, mode="auto", config=ALLOWED)
    assert "This is the sandbox's proxy" in run.outputs[0]
    assert "could not reach 127.0.0.2" in run.outputs[1]


async def test_the_users_loopback_is_reached_only_at_host_ports(boxed, either_user):
    with Site("127.0.0.1") as opened, Site("127.0.0.1") as closed:
        steps = curl(opened.url), curl(closed.url), curl(closed.url, "--noproxy", "")
        config = {"sandbox": {"host_ports": [opened.port]}} | rules(allow=["net(127.0.0.1)"])
        run = await boxed.run(*steps, mode="auto", config=config)
    assert (run.oks, closed.requests) == ([True, False, False], [])
    assert "sandbox.host_ports" in run.outputs[1]


async def test_a_draft_asks_before_it_uses_a_host_port(boxed, monkeypatch):
    monkeypatch.setattr("pygent.workspace.sandbox.launcher.draft_folder", lambda root: boxed.home)
    asked = user(False, True)
    with Site("127.0.0.1") as database:
        config = {"sandbox": {"host_ports": [database.port]}}
        run = await boxed.run(*[curl(database.url)] * 2, mode="auto", config=config, approval_callback=asked)
    assert (run.oks, len(database.requests)) == ([False, True], 1)


@pytest.mark.parametrize("is_taken", [False, True])
async def test_a_server_can_be_opened_from_the_users_loopback_until_it_stops(boxed, either_user, is_taken):
    taken = socket.create_server(("127.0.0.1", 0))
    port = taken.getsockname()[1]
    if not is_taken:
        taken.close()
    start = shell(f"{PYTHON} -m http.server {port}", background=True)
    inside = curl(f"http://localhost:{port}/a.txt", "--retry", "30", "--retry-delay", "1", "--retry-connrefused")
    with taken:
        async with boxed.agent(start, inside, mode="auto") as agent:
            events = [event async for event in agent.stream("Serve it.")]
            await until(lambda: agent.background_commands[0].ports)
            outside = agent.background_commands[0].ports[port]
            page = await asyncio.to_thread(lambda: urllib.request.urlopen(f"http://127.0.0.1:{outside}/a.txt").read())
            assert (page, outside != port) == (b"one\n", is_taken)
            notices = [event.text for event in (*events, *agent.pending_events()) if isinstance(event, Notice)]
            assert f"Port {port} of the sandbox is open at http://127.0.0.1:{outside}" in notices
            socket.create_server(("127.0.0.2", outside)).close()  # It does not listen on every address.
            await agent.stop_background(1)
            socket.create_server(("127.0.0.1", outside)).close()


async def test_a_background_command_reports_a_refused_host(boxed, site):
    steps = shell(f"sleep 1; curl -sf {site.url}", background=True), call("background_output", id=1, wait=60)
    assert "net(127.0.0.2)" in "".join((await boxed.run(*steps, mode="auto")).outputs)


async def test_the_network_stays_closed_when_its_holder_dies(boxed, site):
    async def allow(destination):
        return True

    def confined(*flags):
        return sandbox.confine(
            Launch(["curl", "-sf", *flags, site.url], boxed.root, os.environ), SandboxedCall(permit=allow)
        )

    with closing(Sandbox(Settings.load(), [boxed.root])) as sandbox:
        orphan = confined("--noproxy", "*")
        holder = orphan.argv[orphan.argv.index("--target") + 1]
        os.kill(int(holder), signal.SIGKILL)
        await until(lambda: not os.path.exists(f"/proc/{holder}"))
        assert (await process.run(orphan, 60)).status
        assert (await process.run(confined("--noproxy", "*"), 60)).status
        assert not site.requests
        assert (await process.run(confined(), 60)).output == "reached"
