"""Signs in to MCP servers with the SDK's OAuth client, which also stores and refreshes the tokens."""

import secrets
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import httpx2
from mcp.client import oauth

from pygent.config.folders import config_folder
from pygent.config.http import http_client
from pygent.config.settings import MCPServerSettings, OAuthSettings
from pygent.core.providers.sign_in.browser import SignInError, wait_for_callback
from pygent.errors import UsageError
from pygent.prompter import Prompter

_USER = "local"
_FIXED_REDIRECT = "http://localhost:{port}/callback"  # What people have registered for Claude Code.


def uses_oauth(server: MCPServerSettings) -> bool:
    """Return whether a server is reached at a URL, with no other credentials."""
    has_header = any(name.lower() == "authorization" for name in server.headers)
    return bool(server.url) and not has_header and "@" not in urlsplit(server.url or "").netloc


async def stored_auth(server: MCPServerSettings) -> oauth.UserAuth | None:
    """Return what adds the stored token to each request, or None if the user has not signed in."""
    if not (uses_oauth(server) and _folder().exists()):
        return None
    key = oauth.StoreKey(kind="tokens", context=oauth.AuthContext(server_url=str(server.url), user_id=_USER))
    stored = await _store().get(key)
    tokens = oauth.StoredTokens.model_validate_json(stored).tokens if stored else None
    return _auth(server, tokens.authorization_server.issuer) if tokens else None


async def log_in(name: str, server: MCPServerSettings, ui: Prompter, scopes: Sequence[str] = ()) -> bool:
    """Sign in through the browser, asking for `scopes` besides the usual ones. Returns false if the user cancels."""
    if not uses_oauth(server):
        reason = "has other credentials in its headers or URL" if server.url else "is a program, not a URL"
        raise UsageError(f"The MCP server {name} {reason}, so it has no sign-in.")
    client = server.oauth or OAuthSettings()
    session_id = secrets.token_hex(16)
    redirect_uri = ""

    async def start(port: int) -> tuple[str, str]:
        nonlocal redirect_uri
        pattern = _FIXED_REDIRECT if client.client_id else "http://127.0.0.1:{port}/{issuer_hash}/callback"
        redirect_uri = pattern.replace("{port}", str(port))
        request = await auth.start_authorization(
            session_id=session_id, redirect_uri=redirect_uri, additional_scopes=scopes
        )
        return request.url, request.state

    try:
        auth = _auth(server)
        if client.client_id:
            auth = _auth(server, (await auth.discover()).authorization_server.issuer)
        if not (callback := await wait_for_callback(ui, start, client.callback_port)):
            return False
        address = urlsplit(redirect_uri)._replace(path=callback.path, query=callback.query)
        await auth.finish_authorization(address.geturl(), session_id=session_id)
    except oauth.PreRegistrationRequiredError as error:
        raise SignInError(
            f"{error.issuer} does not let pygent register itself. Register an app there with the redirect URI "
            f"{_FIXED_REDIRECT.format(port='PORT')}, and set the server's oauth.client_id and oauth.callback_port."
        ) from None
    except (oauth.OAuthError, ValueError) as error:
        raise SignInError(f"Cannot sign in to {name}: {str(error).rstrip('.')}. Check its `url` and `oauth`.") from None
    return True


async def log_out(server: MCPServerSettings) -> bool:
    """Delete the stored tokens, and revoke them if the server allows that. Returns whether there were any."""
    if auth := await stored_auth(server):
        await auth.delete_tokens()
    return auth is not None


def _auth(server: MCPServerSettings, issuer: str | None = None) -> oauth.UserAuth:
    configured = server.oauth or OAuthSettings()
    client = None
    if configured.client_id and issuer:
        secret = configured.client_secret.get_secret_value() if configured.client_secret else None
        client = oauth.RegisteredClient(issuer=issuer, client_id=configured.client_id, client_secret=secret)
    settings = oauth.ServerSettings(
        client=client, scopes=configured.scopes or None, allow_fixed_redirect_uri=bool(client)
    )
    url = str(server.url)
    app = oauth.OAuthApp("pygent", store=_store(), server_settings={url: settings}, http_client_factory=_http_client)
    return app.auth(url, user_id=_USER)


def _http_client() -> Any:
    return http_client(httpx2)


def _store() -> oauth.FileOAuthStore:
    return oauth.FileOAuthStore(_folder(), encryption_key=None)


def _folder() -> Path:
    """The SDK owns the file's format, so the version is in the folder's name."""
    return config_folder() / "mcp-oauth-v1"
