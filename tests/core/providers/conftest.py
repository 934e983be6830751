import warnings

import pytest

from pygent.core.providers import LLMProvider
from tests.support.wire_server import QUICK, WireServer


@pytest.fixture(autouse=True)
def _quiet():
    """Warnings about the inside of litellm, which users do not see. pytest drops the filters that hide them."""
    warnings.filterwarnings("ignore", category=DeprecationWarning, module="litellm")
    warnings.filterwarnings("ignore", ".*`ReadOnly` qualifier")


@pytest.fixture
def wire():
    with WireServer() as server:
        yield server


@pytest.fixture
async def connect(wire):
    """Makes providers that talk to `wire`."""
    made = []

    def connect(model="openai/scripted", **options):
        made.append(LLMProvider(model, "sk-dummy", **{"base_url": wire.url, "patience": QUICK} | options))
        return made[-1]

    yield connect
    for provider in made:
        await provider.close()
