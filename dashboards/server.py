"""The server process: Streamlit, kept to this machine. `launcher` starts it."""

import os
import sys
import threading
import tomllib
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

import streamlit as st
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from streamlit import net_util

from topicscope.dashboards.admission import RequireToken
from topicscope.dashboards.launcher import ADDRESS

FOLDER = Path(__file__).resolve().parent
HOSTS = [ADDRESS, "localhost"]


def serve(port: int) -> None:
    token = sys.stdin.readline().strip()
    # On Windows, importing NumPy waits for any read of standard input to end, so the pipe moves.
    pipe = os.dup(sys.stdin.fileno())
    with Path(os.devnull).open("rb") as nothing:
        os.dup2(nothing.fileno(), sys.stdin.fileno())
    threading.Thread(target=_exit_with_parent, args=[pipe], daemon=True).start()
    # Streamlit asks an outside service for this machine's address when a foreign page connects.
    net_util.get_external_ip = net_util.get_internal_ip = lambda: None  # type: ignore[assignment]
    app = st.App(
        _draw,
        lifespan=_without_script_folder,
        middleware=[
            Middleware(TrustedHostMiddleware, allowed_hosts=HOSTS),
            Middleware(RequireToken, token=token),
        ],
    )
    settings = tomllib.loads((FOLDER / "assets" / "streamlit.toml").read_text(encoding="utf-8"))
    place = {"server.address": ADDRESS, "server.port": port, "server.allowedHosts": HOSTS}
    app.run(config=settings | place)


def _draw() -> None:
    # Streamlit warns of caches that are declared before its server runs.
    from topicscope.dashboards.site import main

    main()


def _exit_with_parent(pipe: int) -> None:
    """Exit when the launcher's process ends. It writes no more, so the read returns only then."""
    os.read(pipe, 1)
    os._exit(0)


@asynccontextmanager
async def _without_script_folder(_: st.App) -> AsyncIterator[None]:
    """Take this folder off the import path. Streamlit puts it first, where it shadows libraries."""
    sys.path[:] = [entry for entry in sys.path if Path(entry).resolve() != FOLDER]
    yield


if __name__ == "__main__":
    serve(int(sys.argv[1]))
