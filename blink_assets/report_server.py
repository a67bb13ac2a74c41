"""Serves the corpora's HTML reports, and nothing else, on loopback."""

import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from blink_core.config import NAME_PATTERN
from blink_core.paths import ProjectPaths

LOOPBACK = "127.0.0.1"


@contextmanager
def serve_reports(root: ProjectPaths) -> Iterator[str]:
    """Serve the reports under `root` at /<name> on a free port, and yield the base URL."""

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

    with ThreadingHTTPServer((LOOPBACK, 0), ReportHandler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://{LOOPBACK}:{server.server_port}"
        finally:
            server.shutdown()
