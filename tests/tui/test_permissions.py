import pytest

from pygent import Settings
from pygent.core.permissions.rule_store import RuleStore
from pygent.tui.app import PygentApp
from tests.support.app import open_app, running


@pytest.mark.parametrize(("keys", "mode"), [(["enter"], "ask"), (["escape"], "ask"), (["down", "enter"], "edits")])
async def test_the_app_shows_what_a_project_wants_and_obeys_the_answer(project, keys, mode):
    project.write(".pygent/config.toml", '[permissions]\nmode = "edits"\nallow = ["shell([/x] *)"]\n')
    async with running(PygentApp(lambda: project.agent(mode=None), "", False), opened=False) as user:
        await user.see("shell([/x] *)")
        await user.press(*keys)
        await user.until(user.app.opened.is_set)
        assert user.app.agent.parts.gate.mode == mode
    assert Settings.load().provenance.trusted is (mode == "edits")


async def test_rules_are_listed_added_and_removed(project):
    project.user_config('[permissions]\ndeny = ["shell(rm *)"]\n')
    RuleStore(Settings.load()).add("shell(make *)", "project")
    async with open_app(project) as user:
        await user.submit("/permissions allow nonsense")
        await user.see("is not a rule")
        await user.submit("/permissions allow web(example.invalid)")
        await user.submit("/permissions")
        await user.see("allow web(example.invalid)  (kept for this session)")
        await user.press("down", "down", "enter")
        await user.see("Removed: allow shell(make *)")
        await user.submit("/permissions")
        await user.see("deny shell(rm *)")
        await user.press("down", "enter")
        await user.see("That rule is from")
    assert not RuleStore(Settings.load()).rules("allow")
