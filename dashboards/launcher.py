"""Starting and stopping the dashboard's server, which runs in a process of its own."""

import logging
import os
import secrets
import socket
import subprocess
import sys
import time
from contextlib import closing, suppress
from http.client import HTTPConnection, HTTPException
from typing import Self

from topicscope.warehouse.database import Database, how_to_make
from topicscope.warehouse.errors import TopicscopeError, require_between
from topicscope.warehouse.locks import BusyError

log = logging.getLogger("topicscope")

ADDRESS = "127.0.0.1"
USUAL_PORTS = range(8501, 8601)
START_SECONDS = 180

# A process holds the server's input open for as long as it wants it, even if it drops the handle.
_running: set[subprocess.Popen[bytes]] = set()


class Dashboard:
    """A running dashboard."""

    def __init__(self, process: subprocess.Popen[bytes], port: int, token: str) -> None:
        self.url = f"http://{ADDRESS}:{port}/?token={token}"
        self.pid = process.pid
        self._process = process
        _running.add(process)

    def wait(self) -> None:
        """Block until the server ends."""
        if self._process.wait() and self._process in _running:
            raise TopicscopeError(
                f"The dashboard stopped with status {self._process.returncode}. Start it again."
            )

    def stop(self) -> None:
        _running.discard(self._process)
        with self._process:
            self._process.kill()  # It holds nothing that needs saving.

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def __repr__(self) -> str:
        return f"Dashboard({self.url!r})"


def launch(database: Database, port: int | None = None) -> Dashboard:
    require_between("port", port, 0, 65_535)
    _check_warehouse(database)
    port = _free_port(port)
    process = subprocess.Popen(
        [sys.executable, "-P", "-m", "topicscope.dashboards.server", str(port)],
        env={**os.environ, "TOPICSCOPE_WAREHOUSE": str(database.path)},
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        start_new_session=True,  # Ctrl-C in a notebook is meant for the cell.
    )
    # New at each start: open tabs go on sending the old one to whoever takes the port next.
    token = secrets.token_hex(24)
    dashboard = Dashboard(process, port, token)
    try:
        assert process.stdin
        # Not as an argument, which every account on the machine can read.
        os.write(process.stdin.fileno(), f"{token}\n".encode())
        _wait_until_up(process, port, token)
    except BaseException:
        dashboard.stop()
        raise
    return dashboard


def _check_warehouse(database: Database) -> None:
    """Raise if the file is no warehouse. A missing or busy one passes: a job may be filling it."""
    if not database.exists():
        path = database.path
        log.warning("There is no warehouse at %s yet. %s makes one.", path, how_to_make(path))
        return
    with suppress(BusyError), database.read(patience=1):
        pass


def _free_port(wanted: int | None) -> int:
    cause = ""
    for port in USUAL_PORTS if wanted is None else [wanted]:
        try:
            with socket.create_server((ADDRESS, port)) as trial:
                return trial.getsockname()[1]
        except OSError as error:
            cause = os.strerror(error.errno or 0)
    raise TopicscopeError(f"Cannot listen on port {port}: {cause}. Choose another with --port.")


def _wait_until_up(process: subprocess.Popen[bytes], port: int, token: str) -> None:
    deadline = time.monotonic() + START_SECONDS
    while process.poll() is None and time.monotonic() < deadline:
        # Not urllib, which would send the request to a proxy if one is set.
        with suppress(OSError, HTTPException), closing(HTTPConnection(ADDRESS, port, 5)) as client:
            client.request("GET", f"/_stcore/health?token={token}")
            if client.getresponse().status == 200:
                return
        time.sleep(0.1)
    raise TopicscopeError(f"The dashboard did not start on port {port}. Its messages are above.")
