from pygent import Agent, Settings
from pygent.tui.app import PygentApp
from tests.support.app import open_app, running
from tests.support.server import HttpError


async def test_the_model_is_switched_in_mid_session_and_a_wrong_name_costs_nothing(project, server):
    llm = {"model": "openai/first", "base_url": server.url, "fallbacks": ["openai/spare"]}
    server.steps = [HttpError(401, "Wrong key.")]
    async with running(PygentApp(lambda: Agent(Settings.load(llm=llm)), "Remember plums.", False)) as user:
        assert (await user.finish()).status == "failed"
        await user.submit("/model nonesuch")
        await user.see("PROVIDER/NAME")
        await user.submit("/model")
        await user.see("Another")
        await user.press("down", "enter")
        await user.see("mode · openai/spare")
        await user.submit("Which fruit?")
        assert (await user.finish()).status == "finished"
        await user.submit("/model default")
        await user.see("mode · openai/first")
    assert server.requests[-1]["model"] == "spare"
    assert server.requests[-1]["messages"][1]["content"] == "Remember plums."


async def test_effort_reaches_the_next_request_and_a_typo_is_an_error(project):
    async with open_app(project) as user:
        await user.submit("/effort hihg")
        await user.see('no effort level "hihg"')
        await user.submit("/effort high")
        await user.submit("Think.")
        await user.finish()
        assert user.requests[-1].effort == "high"
