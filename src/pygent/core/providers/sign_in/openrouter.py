"""Sign in with OpenRouter, which yields an ordinary API key."""

from urllib.parse import urlencode

from pygent.core.providers.sign_in.browser import SignInError, authorize, request_json
from pygent.prompter import Prompter

ORIGIN = "https://openrouter.ai"


async def request_key(ui: Prompter) -> str | None:
    """Have the user create a key in the browser, and return it. None means that they cancelled."""

    def page_url(redirect_uri: str, challenge: str) -> str:
        query = {"callback_url": redirect_uri, "code_challenge": challenge, "code_challenge_method": "S256"}
        return f"{ORIGIN}/auth?{urlencode(query)}"

    consent = await authorize(ui, page_url, state=None)
    if consent is None:
        return None
    body = {"code": consent.parameters["code"], "code_verifier": consent.verifier, "code_challenge_method": "S256"}
    key = (await request_json("POST", f"{ORIGIN}/api/v1/auth/keys", json=body)).get("key")
    if not isinstance(key, str):
        raise SignInError("OpenRouter's answer had no key. Try again, or paste a key.")
    return key
