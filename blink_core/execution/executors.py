"""The executors of one command or run."""

from typing import Self

from blink_core.config import BuildSettings
from blink_core.execution.cluster import ClusterPool
from blink_core.execution.pool import WorkerPool
from blink_core.paths import ProjectPaths


class Executors:
    """Runs tasks in `worker_count` local processes, or on `cluster`. No process starts until a task needs it."""

    def __init__(self, worker_count: int | None = None, cluster: ClusterPool | None = None) -> None:
        self.tasks = cluster or WorkerPool(worker_count)
        # Importing torch takes seconds and hundreds of megabytes, so the task workers never do.
        self.models = cluster or WorkerPool(1)
        self.loader = WorkerPool(1)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        for executor in (self.tasks, self.models, self.loader):
            executor.shutdown()


def create_executors(settings: BuildSettings, root: ProjectPaths) -> Executors:
    """Return the executors that `settings` select. A cluster's workers must see `root`."""
    return Executors(settings.workers, ClusterPool(settings.cluster, root) if settings.cluster else None)
