import warnings

import pytest

from pygent.core.providers import LLMProvider
from tests.support.vendors import VENDORS, shown
from tests.support.wire_server import QUICK


@pytest.fixture(autouse=True)
def _quiet():
    """Warnings about the inside of litellm, which users do not see. pytest drops the filters that hide them."""
    warnings.filterwarnings("ignore", category=DeprecationWarning, module="litellm")
    warnings.filterwarnings("ignore", ".*`ReadOnly` qualifier")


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


@pytest.fixture(params=["direct", "litellm"])
def transport(request):
    return request.param


@pytest.fixture
def vendor(connect, wire, transport):
    """Makes a provider for the vendor whose replies `speak` builds."""
    wire.pages["/api/show"] = shown("tools", "vision", "thinking")

    def vendor(speak, **options):
        wire.otherwise = lambda _: speak()
        return connect(**{"model": VENDORS[speak], "transport": transport} | options)

    return vendor
