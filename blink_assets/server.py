"""Runs Dagster's web server and daemon for a root."""

import os
import signal
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from importlib.metadata import entry_points

import httpx2

from blink_assets.home import REPORT_URL_VARIABLE, WORKSPACE_PATH, create_dagster_home
from blink_assets.report_server import LOOPBACK, get_report_port, serve_reports
from blink_core.errors import BlinkError
from blink_core.paths import ROOT_VARIABLE, ProjectPaths
from blink_core.store.manifest import MANIFEST_NAME, read_manifest
from blink_core.utils.files import get_file_stamp
from blink_core.utils.hashing import hash_values

_POLL_INTERVAL_SECONDS = 1
_SHUTDOWN_TIMEOUT_SECONDS = 30


def _hash_settings(root: ProjectPaths) -> str:
    """Return a digest of what the definitions depend on."""
    parts: list[object] = []
    with suppress(OSError):  # a file that is being replaced changes the digest again later
        parts += [(path.name, get_file_stamp(path)) for path in sorted(root.config_directory.glob("*"))]
    for name in sorted(path.parent.name for path in root.processed_directory.glob(f"*/{MANIFEST_NAME}")):
        if (manifest := read_manifest(root, name)) and manifest.persistent_flags:
            parts.append((name, manifest.persistent_flags))
    return hash_values(parts)


def _reload_definitions(port: int) -> bool:
    query = {"query": "mutation { reloadWorkspace { __typename } }"}
    try:
        return httpx2.post(f"http://{LOOPBACK}:{port}/graphql", json=query, timeout=120, trust_env=False).is_success
    except httpx2.TransportError:  # the server is still starting
        return False


def _get_script_command(name: str) -> list[str]:
    """Return the command for this environment's console script `name`, which may not be on the PATH."""
    script = entry_points(group="console_scripts")[name]
    return [sys.executable, "-P", "-c", f"from {script.module} import {script.attr}; {script.attr}()"]


def _stop_process(process: subprocess.Popen[bytes]) -> None:
    try:
        process.wait(_SHUTDOWN_TIMEOUT_SECONDS)
    except subprocess.TimeoutExpired:
        process.kill()


def serve_ui(root: ProjectPaths, port: int) -> None:
    """Serve the UI for `root` on loopback at `port` until interrupted. It reloads when the settings change."""
    import dagster as dg

    home = create_dagster_home(root)
    dg.DagsterInstance.from_config(str(home)).dispose()  # else both processes would create the tables
    # A shell starts background jobs with SIGINT ignored, and the children would inherit that.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    with suppress(KeyboardInterrupt), serve_reports(root, get_report_port(port)) as report_url, ExitStack() as stack:
        variables = {ROOT_VARIABLE: str(root.path), "DAGSTER_HOME": str(home), REPORT_URL_VARIABLE: report_url}
        loaded_settings, workspace = _hash_settings(root), ("-w", str(WORKSPACE_PATH))
        processes = [
            subprocess.Popen([*_get_script_command(script), *arguments, *workspace], env=os.environ | variables)
            for script, *arguments in (
                ("dagster-webserver", "-h", LOOPBACK, "-p", str(port)),
                ("dagster-daemon", "run"),
            )
        ]
        for process in processes:
            stack.callback(_stop_process, process)
        for process in processes:
            stack.callback(process.send_signal, signal.SIGINT)
        while all(process.poll() is None for process in processes):
            if (settings := _hash_settings(root)) != loaded_settings and _reload_definitions(port):
                loaded_settings = settings
            time.sleep(_POLL_INTERVAL_SECONDS)
        raise BlinkError(f"Dagster's web server or daemon has exited; see its log above. Is port {port} in use?")
