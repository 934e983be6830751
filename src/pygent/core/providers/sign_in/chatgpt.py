"""Sign in with ChatGPT, as OpenAI allows it for open-source apps that run locally."""

import asyncio
import secrets
import time
import uuid
from contextlib import suppress
from urllib.parse import urlencode

from pygent.config.logins import ChatGPTLogin, edit_logins, read_logins
from pygent.core.providers.failures import RetryableError
from pygent.core.providers.sign_in.browser import SignInError, authorize, request_json
from pygent.messages import Json
from pygent.prompter import Prompter

ISSUER = "https://auth.openai.com"
RESOURCE = "https://api.openai.com/v1"
REGISTRATION_CLIENT_ID = "dynamic_agent_client"  # For the first sign-in, whose callback brings pygent's own id.
PLAN_SCOPE = "chatgpt.tokens.use.direct"
SCOPES = f"openid profile email offline_access resource.invoke {PLAN_SCOPE}"
REFRESH_MARGIN = 120  # Seconds before its expiry at which a token is replaced.
CLOCK_SKEW = 300


async def sign_in(ui: Prompter, *, new_account: bool = False) -> str | None:
    """Sign in, and store the tokens. Returns the account's email address, or None if the user cancelled.

    Args:
        ui: Shows the sign-in page's address.
        new_account: Register pygent anew. A client id is bound to the account and workspace that first used it.
    """
    known = await asyncio.to_thread(_prepare_host)
    client_id = "" if new_account else known.client_id
    state = secrets.token_urlsafe(24)
    nonce = secrets.token_urlsafe(24)

    def page_url(redirect_uri: str, challenge: str) -> str:
        client = (
            {"client_id": client_id}
            if client_id
            else {"client_id": REGISTRATION_CLIENT_ID, "agent_name_hint": "Pygent"}
        )
        query = {
            **client,
            "ext_agent_host_id": known.host_id,
            "response_type": "code",
            "redirect_uri": redirect_uri,
            "scope": SCOPES,
            "resource": RESOURCE,
            "code_challenge": challenge,
            "code_challenge_method": "S256",
            "state": state,
            "nonce": nonce,
        }
        return f"{ISSUER}/api/accounts/authorize?{urlencode(query)}"

    consent = await authorize(ui, page_url, state)
    if consent is None:
        return None
    client_id = client_id or consent.parameters.get("client_id", "")
    if not client_id:
        raise SignInError("OpenAI did not register pygent. Sign in again, and paste the whole address.")
    grant = {
        "code": consent.parameters["code"],
        "code_verifier": consent.verifier,
        "redirect_uri": consent.redirect_uri,
    }
    tokens = await _request_tokens(client_id, {"grant_type": "authorization_code", **grant})
    claims = await _verify_id_token(tokens.get("id_token", ""), client_id, nonce)
    if PLAN_SCOPE not in tokens.get("scope", "").split():
        raise SignInError("Pygent was not allowed to use your plan. It needs ChatGPT Plus or Pro, and your consent.")
    login = ChatGPTLogin(host_id=known.host_id, client_id=client_id, email=claims.get("email") or "your account")
    _take_tokens(login, tokens)
    await asyncio.to_thread(_store, login)
    return login.email


async def access_token(refused: str | None = None) -> str:
    """A valid access token, refreshed if it is about to expire or is the one that the server `refused`."""
    logins = read_logins()
    if logins and logins.chatgpt and _is_usable(logins.chatgpt, refused):
        return logins.chatgpt.access_token
    # In a thread, which an interrupt cannot stop between OpenAI's answer and storing it.
    return await asyncio.to_thread(_refresh, refused)


async def revoke(login: ChatGPTLogin) -> bool:
    """Tell OpenAI to end a sign-in, and return whether it did."""
    form = {"token": login.refresh_token, "token_type_hint": "refresh_token", "client_id": login.client_id}
    with suppress(SignInError):
        await request_json("POST", f"{ISSUER}/api/accounts/oauth/revoke", data=form)
        return True
    return False


def _refresh(refused: str | None) -> str:
    """Refresh the token under a lock that all processes share: a refresh token works once, and reuse revokes it."""
    with edit_logins() as logins:
        login = logins.chatgpt
        if not (login and login.refresh_token):
            raise SignInError("You are not signed in to ChatGPT. Run `pygent login chatgpt`.")
        if not _is_usable(login, refused):  # Otherwise another process refreshed it while this one waited.
            grant = {"grant_type": "refresh_token", "refresh_token": login.refresh_token}
            try:
                _take_tokens(login, asyncio.run(_request_tokens(login.client_id, grant)))
            except SignInError as error:
                if error.status in (400, 401, 403):
                    raise SignInError(f"{error} Run `pygent login chatgpt`.") from None
                raise RetryableError(str(error)) from None
        return login.access_token


def _is_usable(login: ChatGPTLogin, refused: str | None) -> bool:
    return login.access_token not in ("", refused) and time.time() < login.expires_at - REFRESH_MARGIN


async def _request_tokens(client_id: str, grant: dict[str, str]) -> Json:
    form = {**grant, "client_id": client_id, "resource": RESOURCE}
    tokens = await request_json("POST", f"{ISSUER}/api/accounts/oauth/token", data=form)
    if not isinstance(tokens.get("access_token"), str):
        raise SignInError("OpenAI's answer had no access token. Try again later.")
    return tokens


def _take_tokens(login: ChatGPTLogin, tokens: Json) -> None:
    login.access_token = tokens["access_token"]
    login.refresh_token = tokens.get("refresh_token") or login.refresh_token
    login.expires_at = time.time() + tokens.get("expires_in", 3600)


async def _verify_id_token(token: str, client_id: str, nonce: str) -> Json:
    import jwt

    key_set = await request_json("GET", f"{ISSUER}/.well-known/jwks.json")
    try:
        key = jwt.PyJWKSet.from_dict(key_set)[jwt.get_unverified_header(token)["kid"]]
        claims = jwt.decode(
            token, key, ["RS256"], audience=client_id, issuer=ISSUER, leeway=CLOCK_SKEW, options={"require": ["exp"]}
        )
    except (jwt.PyJWTError, KeyError) as error:
        raise SignInError(f"OpenAI's ID token is not valid ({error}). Check the clock, and sign in again.") from None
    if claims.get("nonce") != nonce:
        raise SignInError("OpenAI's ID token belongs to another sign-in. Sign in again.")
    return claims


def _prepare_host() -> ChatGPTLogin:
    """The stored login. OpenAI wants this machine's id to be saved before the first sign-in."""
    with edit_logins() as logins:
        logins.chatgpt = logins.chatgpt or ChatGPTLogin()
        logins.chatgpt.host_id = logins.chatgpt.host_id or uuid.uuid4().urn
        return logins.chatgpt


def _store(login: ChatGPTLogin) -> None:
    with edit_logins() as logins:
        logins.chatgpt = login
