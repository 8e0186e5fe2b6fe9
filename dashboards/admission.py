"""Admitting only those who have the address that the dashboard printed."""

import hmac
from urllib.parse import quote, urlencode

from starlette.datastructures import URL, MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse, RedirectResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocketClose

COOKIE_SECONDS = 365 * 24 * 3600  # It is worthless once the server stops.
REFUSAL = (
    "This dashboard needs its token. In this browser, open the whole address that "
    "`topicscope dashboard` printed when it last started. This link will then work."
)


class RequireToken:
    """Middleware that refuses any request with the token in neither its address nor its cookie."""

    def __init__(self, app: ASGIApp, token: str) -> None:
        self._app, self._token = app, token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        answer = self._app if scope["type"] == "lifespan" else self._answer(HTTPConnection(scope))
        await answer(scope, receive, send)

    def _answer(self, request: HTTPConnection) -> ASGIApp:
        # Browsers share a host's cookies among its ports, and so among dashboards.
        cookie = f"topicscope-{request.url.port}"
        has_cookie = self._is_token(request.cookies.get(cookie, ""))
        if request.scope["type"] == "websocket":
            # A page from another port would be sent with the cookie too.
            origin = request.headers.get("origin")
            is_own = origin is None or URL(origin).netloc == request.url.netloc
            return self._app if has_cookie and is_own else WebSocketClose()
        if (page := self._page_behind_token(request)) is None:
            return self._app if has_cookie else PlainTextResponse(REFUSAL, 403)
        # A browser moves on to the address without the token, so no copied link has it.
        redirect = RedirectResponse(page, 303)
        redirect.set_cookie(cookie, self._token, COOKIE_SECONDS, httponly=True, samesite="lax")
        if "text/html" in request.headers.get("accept", ""):
            return redirect
        return self._setting(redirect.headers["set-cookie"])

    def _setting(self, cookie: str) -> ASGIApp:
        """The app, with a cookie added. A script may keep none, so it is answered at once."""

        async def answer(scope: Scope, receive: Receive, send: Send) -> None:
            async def send_with_cookie(message: Message) -> None:
                if message["type"] == "http.response.start":
                    MutableHeaders(scope=message).append("set-cookie", cookie)
                await send(message)

            await self._app(scope, receive, send_with_cookie)

        return answer

    def _page_behind_token(self, request: HTTPConnection) -> str | None:
        """The page that an address with the token asks for. A page's path may follow the token."""
        url = request.url
        token, slash, page = url.query.removeprefix("token=").partition("/")
        if slash and self._is_token(token):
            return f"{url.scheme}://{url.netloc}/{page}"
        # The Trace page has a parameter of this name too.
        given = request.query_params.multi_items()
        others = [pair for pair in given if pair[0] != "token" or not self._is_token(pair[1])]
        return None if others == given else str(url.replace(query=urlencode(others)))

    def _is_token(self, text: str) -> bool:
        return hmac.compare_digest(quote(text), self._token)
