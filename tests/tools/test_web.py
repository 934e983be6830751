import gzip
import json
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from pygent.testing import call
from pygent.workspace import web

HTML = {"Content-Type": "text/html"}


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        body = self.rfile.read(int(self.headers["Content-Length"] or 0))
        self.server.seen.append((self.command, self.path, self.headers, body))
        status, headers, content = self.server.pages[self.path]
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    do_POST = do_GET


@pytest.fixture
def site():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as site:
        site.pages, site.seen, site.url = {}, [], f"http://127.0.0.1:{site.server_port}"
        threading.Thread(target=site.serve_forever, args=(0.01,), daemon=True).start()
        yield site
        site.shutdown()


async def fetched(project, site, status, headers, content, /, **arguments):
    site.pages["/"] = status, headers, content
    return (await project.run(call("web_fetch", url=f"{site.url}/", **arguments))).results[0]


async def test_a_page_becomes_markdown_with_whole_links(project, site):
    page = b"<script>noise()</script><h1>Guide</h1><p>See <a href='/x'>snake_case</a></p>"
    assert (await fetched(project, site, 200, HTML, page)).output == f"# Guide\n\nSee [snake_case]({site.url}/x)"


async def test_code_keeps_its_spelling_and_links_go_by_the_base(project, site):
    page = b"<base href='/v2/'><a href='x'>*args</a><pre>a\n\n\nb</pre>"
    assert (await fetched(project, site, 200, HTML, page)).output == f"[*args]({site.url}/v2/x)\n\n```\na\n\n\nb\n```"


async def test_a_page_of_scripts_alone_says_so(project, site):
    assert "JavaScript" in (await fetched(project, site, 200, HTML, b"<script>app()</script>")).output


@pytest.mark.parametrize(
    ("kind", "content", "text"),
    [
        ("text/plain; charset=shift_jis", "日本".encode("shift_jis"), "日本"),
        ("text/plain; charset=shift_jis", "①".encode("cp932"), "①"),
        ("text/plain; charset=gb2312", "朱镕基".encode("gbk"), "朱镕基"),
        ("text/html", "<meta charset='koi8-r'>мир".encode("koi8-r"), "мир"),
        ("text/plain", "café".encode("utf-16"), "café"),
        ("text/plain; charset=nonsense", b"caf\xe9", "café"),
        ("text/html", b"<meta charset='utf-16'>plain", "plain"),
        ("text/html", b"<div>" * 3000 + b"deep", "deep"),
    ],
    ids=["header", "Windows shift_jis", "GBK as gb2312", "meta", "mark", "unknown", "false meta", "deep"],
)
async def test_text_survives_its_charset_and_its_nesting(project, site, kind, content, text):
    assert (await fetched(project, site, 200, {"Content-Type": kind}, content)).output == text


@pytest.mark.parametrize("body", [{"a": 1}, '{"a": 1}'])
async def test_an_api_gets_the_method_headers_and_body(project, site, body):
    given = {"X-Key": "k", "Content-Length": "3"}
    result = await fetched(project, site, 201, {}, b'{"id": 7}', method="post", headers=given, body=body)
    method, _, headers, sent = site.seen[0]
    assert (method, headers["X-Key"], json.loads(sent)) == ("POST", "k", {"a": 1})
    assert headers["Content-Type"] == "application/json"
    assert result.output == '[HTTP 201 Created]\n{"id": 7}'


async def test_a_redirect_is_followed_only_on_the_same_host(project, site):
    elsewhere = f"http://localhost:{site.server_port}/away"
    site.pages["/next"] = 302, {"Location": elsewhere}, b""
    result = await fetched(project, site, 301, {"Location": "/next"}, b"")
    assert [path for _, path, *_ in site.seen] == ["/", "/next"]
    assert not result.ok
    assert elsewhere in result.output


@pytest.mark.parametrize(
    ("page", "words"),
    [
        ((404, HTML, b"<p>" + b"gone " * 5000), "404"),
        ((200, {"Content-Type": "image/png"}, b"\x89PNG"), "binary"),
        ((200, {}, b"ab\0cd"), "binary"),
        ((200, {"Content-Encoding": "gzip"}, gzip.compress(b"a" * 10_000_000)), "too large"),
        ((302, {"Location": "/"}, b""), "redirects"),
    ],
)
async def test_a_bad_page_is_a_short_error(project, site, page, words):
    result = await fetched(project, site, *page)
    assert not result.ok
    assert words in result.output
    assert len(result.output) < 2100


async def test_a_dead_or_silent_host_is_an_error(project, monkeypatch):
    with socket.socket() as port:
        port.bind(("127.0.0.1", 0))
        step = call("web_fetch", url=f"http://127.0.0.1:{port.getsockname()[1]}/")
        assert "failed" in (await project.run(step)).outputs[0]
        port.listen()
        monkeypatch.setattr(web, "TIMEOUT", 0.2)
        assert "did not finish" in (await project.run(step)).outputs[0]


async def test_only_web_urls_are_taken_and_web_rules_bind_them(project, site):
    urls = project.write("a.txt", "text").as_uri(), "no-scheme", "http://", site.url
    steps = [call("web_fetch", url=url) for url in urls]
    run = await project.run(*steps, config={"permissions": {"deny": ["web(127.0.0.1)"]}})
    assert all("http://" in output for output in run.outputs[:3])
    assert run.results[3].refused
    assert not site.seen
