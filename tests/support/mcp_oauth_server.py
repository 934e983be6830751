"""An MCP server that requires OAuth, with its own authorization server. Both are the SDK's."""

import secrets
import socket
import threading
import time

import uvicorn
from mcp.server import MCPServer
from mcp.server.auth.provider import AccessToken, AuthorizationCode, RefreshToken, construct_redirect_uri
from mcp.server.auth.settings import AuthSettings, ClientRegistrationOptions, RevocationOptions
from mcp.shared.auth import OAuthToken


class OAuthServer:
    """Serves `url` on loopback, and grants every sign-in unless `refuses` is set."""

    def __init__(self, *, registers=True, transport="http"):
        self.clients, self.codes, self.access_tokens, self.refresh_tokens = {}, {}, {}, {}
        self.refuses = False
        self._socket = socket.create_server(("127.0.0.1", 0))
        self.origin = f"http://127.0.0.1:{self._socket.getsockname()[1]}"
        self.url = f"{self.origin}/{'sse' if transport == 'sse' else 'mcp'}"
        settings = AuthSettings(
            issuer_url=self.origin,
            resource_server_url=self.url,
            validate_token_resource=False,
            client_registration_options=ClientRegistrationOptions(enabled=registers, default_scopes=["read"]),
            revocation_options=RevocationOptions(enabled=True),
            required_scopes=["read"],
        )
        server = MCPServer("tracker", auth_server_provider=self, auth=settings, log_level="CRITICAL")
        server.add_tool(lambda: "3 open", name="tickets")
        app = server.sse_app() if transport == "sse" else server.streamable_http_app()
        self._server = uvicorn.Server(uvicorn.Config(app, log_config=None, timeout_graceful_shutdown=1))
        self._thread = threading.Thread(target=self._server.run, args=([self._socket],), daemon=True)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._server.should_exit = True
        self._thread.join()
        self._socket.close()

    async def get_client(self, client_id):
        return self.clients.get(client_id)

    async def register_client(self, client_info):
        self.clients[client_info.client_id] = client_info

    async def authorize(self, client, params):
        if self.refuses:
            return construct_redirect_uri(str(params.redirect_uri), error="access_denied", state=params.state)
        code = secrets.token_hex()
        values = params.model_dump(exclude={"state"})
        self.codes[code] = AuthorizationCode(
            code=code, client_id=client.client_id, expires_at=time.time() + 600, **values
        )
        return construct_redirect_uri(str(params.redirect_uri), code=code, state=params.state)

    async def load_authorization_code(self, client, authorization_code):
        return self.codes.pop(authorization_code, None)

    async def exchange_authorization_code(self, client, authorization_code):
        return self._issue(client, authorization_code.scopes)

    async def load_refresh_token(self, client, refresh_token):
        return self.refresh_tokens.get(refresh_token)

    async def exchange_refresh_token(self, client, refresh_token, scopes):
        del self.refresh_tokens[refresh_token.token]
        return self._issue(client, scopes)

    async def load_access_token(self, token):
        return self.access_tokens.get(token)

    async def revoke_token(self, token):
        self.access_tokens.clear()
        self.refresh_tokens.clear()

    def _issue(self, client, scopes):
        access, refresh = secrets.token_hex(), secrets.token_hex()
        self.access_tokens[access] = AccessToken(token=access, client_id=client.client_id, scopes=scopes)
        self.refresh_tokens[refresh] = RefreshToken(token=refresh, client_id=client.client_id, scopes=scopes)
        return OAuthToken(access_token=access, refresh_token=refresh, expires_in=3600, scope=" ".join(scopes))
