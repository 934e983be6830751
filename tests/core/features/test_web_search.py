"""`web_search`, through SearXNG and through a vendor's own search."""

from pygent import Agent, Settings
from pygent.testing import call
from tests.support.project import Run
from tests.support.wire_server import chat, piece

SEARCH = call("web_search", query="left pad")


async def test_without_a_service_it_says_how_to_set_one_up(project):
    run = await project.run(SEARCH)
    assert (run.oks, "searxng_url" in run.outputs[0]) == ([False], True)


async def test_searxng_is_asked_only_if_the_gate_allows_its_host(project, server):
    found = {"title": "Left <b>pad</b>", "url": "https://example.com/pad", "content": "Pads &amp; more"}
    server.pages["/search?q=left+pad&format=json"] = {"results": [found]}
    config = {"web_search": {"searxng_url": server.origin}}
    assert (await project.run(SEARCH, mode="edits", config=config)).results[0].refused
    allowed = config | {"permissions": {"allow": ["web(127.0.0.1)"]}}
    run = await project.run(SEARCH, call("web_search", query="other"), mode="edits", config=allowed)
    assert run.outputs[0] == "Left pad\nhttps://example.com/pad\nPads & more"
    assert (run.oks[1], "search.formats" in run.outputs[1]) == (False, True)


async def test_a_vendors_search_is_one_more_request_and_needs_sources(project, wire):
    source = {"type": "url_citation", "url_citation": {"url": "https://example.com/pad", "title": "Pad"}}
    search = chat(piece("web_search", '{"query": "left pad"}', index=0), finish="tool_calls")
    wire.answers = [search, chat("It pads.", {"annotations": [source]}), search, chat("From memory.")]
    llm = {"model": "openrouter/some/model", "base_url": wire.url, "api_key": "dummy"}
    async with Agent(Settings.load(project.root, llm=llm, permissions={"mode": "unrestricted"})) as agent:
        run = Run([event async for event in agent.stream("Search.")], wire.requests)
    assert (run.requests[1]["plugins"], run.result.usage.input_tokens) == ([{"id": "web"}], 5000)
    assert run.outputs == [
        "It pads.\n\nSources:\n- Pad: https://example.com/pad",
        "The search found nothing. Try other words.",
    ]
