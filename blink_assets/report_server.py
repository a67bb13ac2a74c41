"""Serves the corpora's HTML reports, and nothing else, on loopback."""

import logging
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from blink_core.config import NAME_PATTERN
from blink_core.paths import ProjectPaths

logger = logging.getLogger(__name__)

LOOPBACK = "127.0.0.1"
_MAX_PORT = 65535
_PORT_OFFSET = 100  # not 1, which a second UI is likely to take


def get_report_port(ui_port: int) -> int:
    """Return the reports' port for `ui_port`. It is constant, because bookmarks and a browser's storage include it."""
    port = ui_port + _PORT_OFFSET
    return port if port <= _MAX_PORT else ui_port - _PORT_OFFSET


def _create_server(port: int, handler: type[BaseHTTPRequestHandler]) -> ThreadingHTTPServer:
    try:
        return ThreadingHTTPServer((LOOPBACK, port), handler)
    except OSError as error:
        server = ThreadingHTTPServer((LOOPBACK, 0), handler)
        logger.warning(
            "The reports are on port %d this time, because port %d is unavailable (%s).",
            server.server_port,
            port,
            error.strerror,
        )
        return server


@contextmanager
def serve_reports(root: ProjectPaths, port: int) -> Iterator[str]:
    """Serve the reports under `root` at /<name> on `port`, or else on a free one, and yield the base URL."""

    class ReportHandler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            name = self.path.removeprefix("/")
            # Checking the host name prevents another site from reading the crops through DNS rebinding.
            if self.headers.get("Host", "").partition(":")[0] not in (LOOPBACK, "localhost"):
                self.send_error(HTTPStatus.FORBIDDEN)
            elif not re.fullmatch(NAME_PATTERN, name) or not (path := root.get_report_path(name)).is_file():
                self.send_error(HTTPStatus.NOT_FOUND, explain="There is no such report. Build the corpus first")
            else:
                self.send_response(HTTPStatus.OK)
                self.send_header("Content-Type", "text/html; charset=utf-8")
                self.send_header("Cache-Control", "no-store")
                self.end_headers()
                self.wfile.write(path.read_bytes())

        def log_message(self, format: str, *args: object) -> None:
            pass

    with _create_server(port, ReportHandler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://{LOOPBACK}:{server.server_port}"
        finally:
            server.shutdown()
