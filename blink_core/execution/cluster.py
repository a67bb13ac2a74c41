"""A Dask cluster as an executor. Its workers must mount the root at the same path."""

import os
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from concurrent.futures import CancelledError, Executor, Future, ThreadPoolExecutor
from typing import Any

from blink_core.errors import ClusterError, MissingExtraError, WorkerDiedError, format_list, format_missing_extra
from blink_core.paths import ProjectPaths
from blink_core.utils.provenance import hash_source

_MAX_PENDING_TASKS = 256
_STARTUP_TIMEOUT_SECONDS = 600
_NO_WORKERS_TIMEOUT_SECONDS = 60
_POLL_INTERVAL_SECONDS = 1
_ALL_SOURCE = "**/*.py"


def _find_worker_error(marker_path: str, source_digest: str) -> str | None:
    if not os.path.exists(marker_path):
        return "cannot see the root"
    return None if hash_source(_ALL_SOURCE) == source_digest else "runs another version of blink-assets"


class ClusterPool(Executor):
    """Runs tasks on the Dask scheduler at `address`, whose workers must see `root`."""

    def __init__(self, address: str, root: ProjectPaths) -> None:
        try:
            from distributed import Client
        except ImportError:
            raise MissingExtraError(format_missing_extra("cluster", "The setting cluster")) from None
        try:
            self._client = Client(address, set_as_default=False, timeout="15s")
        except (OSError, ValueError) as error:
            raise ClusterError(f"No Dask scheduler answers at cluster={address!r} ({error}).") from None
        self._address, self._root = address, root
        self._dispatchers = ThreadPoolExecutor(_MAX_PENDING_TASKS)
        self._is_closed, self._error = threading.Event(), ""
        try:
            self._client.wait_for_workers(1, timeout=_STARTUP_TIMEOUT_SECONDS)
            thread_counts = self._client.nthreads()
            self._validate_workers(list(thread_counts))
        except BaseException as error:
            self.shutdown()
            if isinstance(error, TimeoutError):
                raise ClusterError(f"No worker joined {address} in 10 minutes. Start one with `dask worker`.") from None
            raise
        self.size = sum(thread_counts.values())
        threading.Thread(target=self._monitor_workers, args=(set(thread_counts),), daemon=True).start()

    def _validate_workers(self, addresses: list[str]) -> None:
        # Dask sends bytecode, which crashes another Python version, so compare versions before running anything.
        versions: Any = self._client.get_versions()
        expected = "{}.{}".format(*sys.version_info)
        errors = {
            name: f"runs Python {version}, not {expected}"
            for name, info in {"the scheduler": versions["scheduler"], **versions["workers"]}.items()
            if (version := ".".join(info["host"]["python"].split(".")[:2])) != expected
        }
        self._root.cache_directory.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=self._root.cache_directory) as marker:
            arguments = _find_worker_error, marker.name, hash_source(_ALL_SOURCE)
            results = errors or self._client.run(*arguments, workers=addresses, on_error="return")
        if messages := [
            f"{name} {f'lacks blink-assets ({result})' if isinstance(result, Exception) else result}"
            for name, result in results.items()
            if result and not isinstance(result, OSError)  # a worker that has just left is not incompatible
        ]:
            raise ClusterError(
                f"Cannot use cluster={self._address!r}: {format_list(messages)}. Every node needs Python {expected}, "
                f"this version of blink-assets, and {self._root.path} mounted at that path."
            )

    def _monitor_workers(self, validated: set[str]) -> None:
        """Fail all tasks if an incompatible worker joins or none remains: Dask itself would wait forever."""
        last_seen = time.monotonic()
        try:
            while not self._is_closed.wait(_POLL_INTERVAL_SECONDS):
                if addresses := set(self._client.nthreads()):
                    last_seen = time.monotonic()
                if addresses - validated:
                    self._validate_workers(list(addresses - validated))
                    validated |= addresses
                if time.monotonic() - last_seen > _NO_WORKERS_TIMEOUT_SECONDS:
                    raise ClusterError(
                        f"cluster={self._address!r} has had no workers for {_NO_WORKERS_TIMEOUT_SECONDS} s. "
                        "Start them, and build again; finished recordings are cached."
                    )
        except ClusterError as error:
            self._error = str(error)
        except Exception as error:  # a closed client raises many types
            self._error = f"Lost the connection to cluster={self._address!r} ({error})."

    def submit[T](self, fn: Callable[..., T], /, *args: Any, **kwargs: Any) -> Future[T]:
        """Run `fn(*args, **kwargs)` on the cluster."""
        return self._dispatchers.submit(self._run_task, fn, args, kwargs)

    def _run_task[T](self, function: Callable[..., T], args: tuple[Any, ...], kwargs: dict[str, Any]) -> T:
        from distributed import KilledWorker

        # A closure prevents Dask from searching the arguments for graphs and rebuilding them.
        future = self._client.submit(lambda: function(*args, **kwargs), key=f"blink-{os.urandom(8).hex()}")
        is_done = threading.Event()
        future.add_done_callback(lambda _: is_done.set())
        while not is_done.wait(_POLL_INTERVAL_SECONDS):
            if self._error or self._is_closed.is_set():
                raise ClusterError(self._error)
        try:
            return future.result()
        except KilledWorker:
            raise WorkerDiedError from None
        except CancelledError as error:
            raise ClusterError(f"cluster={self._address!r} cancelled a task ({error}).") from None

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """Disconnect and cancel all tasks, whatever `wait` and `cancel_futures` are."""
        self._is_closed.set()
        self._dispatchers.shutdown(wait=False, cancel_futures=True)
        self._client.close()
