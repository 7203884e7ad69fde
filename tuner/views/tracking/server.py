"""MLflow's UI and API behind a token. They run in this process, so the token is in no argument, variable or file."""

import os
import secrets
from collections.abc import Awaitable, Callable
from pathlib import Path

import uvicorn
from mlflow.server import app as flask_app
from mlflow.server import constants
from mlflow.server.fastapi_app import create_fastapi_app
from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, Response

from tuner.views.tracking.store import ARTIFACTS

_REFUSAL = "This needs the token of `tuner ui`. Open one of the links that it printed."


def _page() -> str:
    """MLflow's one page, with our script before its own."""
    script = Path(__file__).with_name("page.js").read_text()
    page = Path(flask_app.static_folder or "", "index.html").read_text()
    return page.replace("</title>", f"</title><script>{script}</script>", 1)


def guarded_server(uri: str) -> tuple[uvicorn.Server, str]:
    """The server and its token. A link gives the token to a browser, which then sends it as a cookie."""
    os.environ |= {  # as `mlflow ui` sets them
        constants.BACKEND_STORE_URI_ENV_VAR: uri,
        constants.ARTIFACT_ROOT_ENV_VAR: "mlflow-artifacts:/",
        constants.ARTIFACTS_DESTINATION_ENV_VAR: ARTIFACTS,
        constants.SERVE_ARTIFACTS_ENV_VAR: "true",
    }
    app, token, page = create_fastapi_app(), secrets.token_hex(24), _page()

    def is_token(text: str) -> bool:
        return secrets.compare_digest(text.encode(), token.encode())

    @app.middleware("http")  # the last one added is the first that a request meets
    async def guard(request: Request, onward: Callable[[Request], Awaitable[Response]]) -> Response:
        # A browser shares cookies among a host's ports, and other users may serve pages on those.
        host = request.headers.get("host", "")
        cookie = f"tuner-ui-{host.encode().hex()}"
        from_own_page = request.headers.get("origin", host).rpartition("//")[2] == host
        in_link = is_token(request.query_params.get("token", ""))
        in_header = is_token(request.headers.get("authorization", "").rpartition(" ")[2])
        if not (in_link or in_header or (from_own_page and is_token(request.cookies.get(cookie, "")))):
            return PlainTextResponse(_REFUSAL, 403)
        response = HTMLResponse(page) if request.url.path == "/" else await onward(request)
        if in_link:
            response.set_cookie(cookie, token, httponly=True)
        return response

    return uvicorn.Server(uvicorn.Config(app, ws="none", log_config=None, timeout_graceful_shutdown=1)), token
