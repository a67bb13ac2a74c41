"""`blink ui` on a free port."""

import signal
import socket
import subprocess
from contextlib import contextmanager, suppress

import psutil
import requests

from tests.support.project import wait_until


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def query_server(url, query):
    response = requests.post(f"{url}/graphql", json={"query": query}, timeout=120).json()
    assert "errors" not in response, response
    return response["data"]


@contextmanager
def serve_ui(project):
    with socket.create_server(("127.0.0.1", 0)) as free_socket:
        port = free_socket.getsockname()[1]
    with (project.root.path / "server.log").open("w") as log:
        server = project.start_command(
            "ui", "--port", port, stdout=log, stderr=subprocess.STDOUT, cwd=project.root.path
        )
    try:
        wait_until(lambda: is_listening(port) or server.poll() is not None)
        assert server.poll() is None, (project.root.path / "server.log").read_text()
        yield f"http://127.0.0.1:{port}"
    finally:
        with suppress(psutil.NoSuchProcess):
            processes = [psutil.Process(server.pid), *psutil.Process(server.pid).children(recursive=True)]
            server.send_signal(signal.SIGINT)
            for process in psutil.wait_procs(processes, 15)[1]:
                with suppress(psutil.NoSuchProcess):
                    process.kill()
