"""A loopback stand-in for OpenAI's and OpenRouter's sign-in servers, and for the user at the browser."""

import asyncio
import base64
import hashlib
import json
import re
import time
from functools import cache
from urllib.parse import parse_qsl, urlencode, urlsplit

import httpx
import jwt
from cryptography.hazmat.primitives.asymmetric import rsa

from tests.support.wire_server import WireServer, whole

CLIENT_ID = "oaiapp_issued"


@cache
def signing_key(_name="real"):
    return rsa.generate_private_key(65537, 2048)


class SignInServer(WireServer):
    """Checks PKCE, and takes each refresh token only once. `claims` and `scope` override what it would grant."""

    def __init__(self):
        super().__init__()
        self.page, self.claims, self.scope, self.key = {}, {}, None, signing_key()
        self.issued, self.refresh_delay = 0, 0
        public = json.loads(jwt.algorithms.RSAAlgorithm.to_jwk(self.key.public_key()))
        self.pages["/.well-known/jwks.json"] = whole({"keys": [public | {"kid": "one"}]})
        self.otherwise = self.answer

    def consent(self, page_url):
        """The address that the browser ends on once the user has agreed."""
        self.page = dict(parse_qsl(urlsplit(page_url).query))
        if "callback_url" in self.page:
            return f"{self.page['callback_url']}?code=the-code"
        query = {"code": "the-code", "state": self.page["state"], "client_id": CLIENT_ID}
        return f"{self.page['redirect_uri']}?{urlencode(query)}"

    def answer(self, request):
        if "token" in request:
            return whole({})
        if request.get("grant_type") == "refresh_token":
            is_valid = request["refresh_token"] == f"refresh-token-{self.issued}"
        else:
            challenge = base64.urlsafe_b64encode(hashlib.sha256(request["code_verifier"].encode()).digest())
            is_valid = request["code"] == "the-code" and challenge.decode().rstrip("=") == self.page["code_challenge"]
        if not is_valid or request.get("client_id", CLIENT_ID) != CLIENT_ID:
            return whole({"error": "invalid_grant"}, 400)
        if "grant_type" not in request:
            return whole({"key": "sk-or-from-the-browser"})
        self.issued += 1
        claims = {"iss": self.url, "aud": CLIENT_ID, "exp": time.time() + 60, "nonce": self.page.get("nonce")}
        id_token = jwt.encode(
            claims | {"email": "dev@example.invalid"} | self.claims, self.key, "RS256", {"kid": "one"}
        )
        tokens = {"access_token": f"access-token-{self.issued}", "refresh_token": f"refresh-token-{self.issued}"}
        answer = whole(
            tokens | {"id_token": id_token, "expires_in": 3600, "scope": self.scope or self.page.get("scope")}
        )
        answer.pieces.insert(0, self.refresh_delay)
        return answer


class ScriptedUI:
    """Gives the answers in order. A function is called with the sign-in page's address."""

    def __init__(self, *answers):
        self.answers, self.shown = list(answers), []

    def notify(self, text, level="info"):
        self.shown.append(text)

    async def select(self, title, options, detail=""):
        return list(options).index(self.answers.pop(0))

    async def input(self, title, hint="", *, secret=False):
        self.shown.append(hint)
        answer = self.answers.pop(0)
        if not callable(answer):
            return answer
        answer = answer(re.search(r"http\S+\?\S+", hint)[0])
        return await answer if asyncio.iscoroutine(answer) else answer


async def browse(server, page_url):
    """Be a browser on this machine: come back to pygent, after a request that is not the callback. Paste nothing."""
    callback = server.consent(page_url)
    async with httpx.AsyncClient(trust_env=False) as browser:
        assert (await browser.get(callback.partition("/auth")[0] + "/favicon.ico")).status_code == 404
        await browser.get(callback)
    await asyncio.Future()
