"""The constraints that the comments in `runtime/wiring.py` name."""

import pytest

BEFORE = [
    ("TestTracking", "OutputSchema"),
    ("TestTracking", "Hooks"),
    ("OutputSchema", "Hooks"),
    ("LanguageServers", "SyntaxCheck"),
    ("Memory", "StablePrompt"),
    ("Plugins", "SubAgents"),
    ("Plugins", "Hooks"),
    *((adds_to_results, "Redaction") for adds_to_results in ("FolderInstructions", "LanguageServers", "Hooks")),
    ("Redaction", "OutputCap"),
    ("StablePrompt", "Compaction"),
    ("Compaction", "Debugger"),
    ("Compaction", "RunLog"),
    ("OutputCap", "Debugger"),
]


@pytest.fixture
async def order(project):
    async with project.agent() as agent:
        return [type(feature).__name__ for feature in agent.parts.features]


@pytest.mark.parametrize(("earlier", "later"), BEFORE)
def test_a_feature_comes_before_those_that_depend_on_it(order, earlier, later):
    assert order.index(earlier) < order.index(later)


def test_undo_is_outermost_and_the_outcome_is_stored_last(order):
    assert (order[0], order[-1]) == ("Undo", "Outcome")
