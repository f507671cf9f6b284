"""The browser's web server. It has no login, so it listens on loopback, and answers only its own pages."""

import logging
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import uvicorn
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, Response
from starlette.routing import Route

from curation_assets.browse.corpus import Filters
from curation_assets.browse.pages import NotFoundError, Pages, Query
from curation_assets.lineage.pages import STYLE
from curation_assets.project import Project
from curation_assets.resources.errors import CurateError, RecipeError

_STATIC = Path(__file__).parent / "static"
_OWN_HOSTS = ("127.0.0.1", "localhost")
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; "
    "connect-src 'self'; img-src data:; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}


def _refusal(request: Request) -> str | None:
    host, origin = request.headers.get("host", ""), request.headers.get("origin")
    # Any port will do, since a tunnel may change it. Another name is how a web page would reach us.
    if host.partition(":")[0] not in _OWN_HOSTS:
        return "This server answers only at 127.0.0.1 and localhost."
    if (origin or request.method == "POST") and origin != f"http://{host}":
        return "This server answers only its own pages."
    return None


def application(pages: Pages) -> Starlette:
    def route(path: str, page: Callable[[Query], str], kind: str = "text/html", method: str = "GET") -> Route:
        def answer(request: Request) -> Response:
            if refusal := _refusal(request):
                return PlainTextResponse(refusal, 403, _HEADERS)
            try:
                return Response(page(request.query_params), headers=_HEADERS, media_type=kind)
            except CurateError as error:
                status = 404 if isinstance(error, NotFoundError) else 400 if isinstance(error, RecipeError) else 409
                return HTMLResponse(pages.render("error.html", Filters(), message=str(error)), status, _HEADERS)

        return Route(path, answer, methods=[method])

    styles = "\n".join(path.read_text("utf-8") for path in (STYLE, _STATIC / "browse.css"))
    script = (_STATIC / "browse.js").read_text("utf-8")
    return Starlette(
        routes=[
            route("/", pages.documents),
            route("/document", pages.document),
            route("/rules", pages.rules),
            route("/threshold", pages.threshold),
            route("/compare", pages.compare),
            route("/mark", pages.mark, "text/plain", "POST"),
            route("/style.css", lambda _: styles, "text/css"),
            route("/browse.js", lambda _: script, "text/javascript"),
        ]
    )


@contextmanager
def serving(project: Project, port: int, *, prepare: bool = True) -> Iterator[str]:
    """Serve in a thread for as long as the block lasts, and give the address. The port 0 takes any free one."""
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        raise CurateError(f"cannot listen on port {port} ({error.strerror}): choose another with --port") from None
    pages = Pages(project)
    server = uvicorn.Server(uvicorn.Config(application(pages), log_level=logging.ERROR, lifespan="off", ws="none"))
    thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
    with listener:
        if prepare:
            pages.prepare()
        thread.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
            thread.join(5)
