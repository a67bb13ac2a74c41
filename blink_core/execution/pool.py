"""A pool of local worker processes with crash isolation."""

import gc
import multiprocessing
import os
import queue
import signal
import threading
from collections.abc import Callable
from concurrent.futures import Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any

from loky.backend import get_context

from blink_core import limits
from blink_core.errors import WorkerDiedError


def reduce_gc_frequency() -> None:
    """Raise the collector's thresholds: Dagster and torch create a million long-lived objects on import."""
    gc.set_threshold(50_000, 20, 100)


def _initialize_worker(parent_pipe: Connection) -> None:
    def exit_with_parent() -> None:
        with suppress(EOFError, OSError):
            parent_pipe.recv()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # the pool already uses every core
    os.environ["OPENCV_IO_MAX_IMAGE_PIXELS"] = str(limits.FRAME_SIDE**2)
    # Freeing a block this large raises glibc's mmap threshold, so that frames reuse pages.
    bytes(30 * 2**20)
    reduce_gc_frequency()
    threading.Thread(target=exit_with_parent, daemon=True).start()


class WorkerPool(Executor):
    """Up to `size` processes, by default one per core, that start on demand and exit with their parent.

    Each has its own single-process pool, because in a shared pool one worker's death fails every task.
    """

    def __init__(self, size: int | None = None) -> None:
        self.size = size or os.process_cpu_count() or 1
        self._parent_pipe, self._parent_pipe_writer = multiprocessing.Pipe(duplex=False)
        self._dispatchers = ThreadPoolExecutor(self.size)
        self._idle_workers: queue.LifoQueue[ProcessPoolExecutor | None] = queue.LifoQueue()
        for _ in range(self.size):
            self._idle_workers.put(None)

    def submit[T](self, fn: Callable[..., T], /, *args: Any, **kwargs: Any) -> Future[T]:
        """Run `fn(*args, **kwargs)` in a worker. The future raises `WorkerDiedError` if that worker exits."""
        return self._dispatchers.submit(self._run_task, fn, args, kwargs)

    def _run_task[T](self, function: Callable[..., T], args: tuple[Any, ...], kwargs: dict[str, Any]) -> T:
        worker = self._idle_workers.get()
        try:
            # Unlike spawn, loky's start method does not import the caller's script, so that needs no main guard.
            worker = worker or ProcessPoolExecutor(1, get_context("loky"), _initialize_worker, (self._parent_pipe,))
            if hasattr(signal, "pthread_sigmask"):  # a starting worker inherits the mask, and so ignores Ctrl-C
                signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
            return worker.submit(function, *args, **kwargs).result()
        except BrokenProcessPool:
            worker = None
            raise WorkerDiedError from None
        finally:
            self._idle_workers.put(worker)

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """Terminate the workers and cancel all tasks, whatever `wait` and `cancel_futures` are."""
        self._dispatchers.shutdown(wait=False, cancel_futures=True)
        self._parent_pipe_writer.close()
        self._dispatchers.shutdown()
        while not self._idle_workers.empty():
            if worker := self._idle_workers.get():
                worker.shutdown()
