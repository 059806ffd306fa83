"""A Dask scheduler and worker processes on loopback, started as a user would start them."""

import sys
from contextlib import ExitStack

from coview.lab.services.process import LOOPBACK, Process, free_port, listening

# No status page, and no profiler of every task.
_QUIET = ["--host", LOOPBACK, "--no-dashboard", "--dashboard-address", f"{LOOPBACK}:0"]
_ENVIRONMENT = {"DASK_DISTRIBUTED__WORKER__PROFILE__ENABLED": "False", "OPENBLAS_NUM_THREADS": "1"}


class DaskCluster(ExitStack):
    """Kills all that it started."""

    def __init__(self, folder):
        super().__init__()
        port = free_port()
        self.address, self.workers, self._folder = f"tcp://{LOOPBACK}:{port}", [], folder
        self.scheduler = self._launch(
            "scheduler", "scheduler", ["--port", port], lambda: listening(port)
        )

    def add_worker(self, environment=None):
        """Launched, and not yet ready. Each has a folder of its own, and nothing restarts it."""
        name = f"worker-{len(self.workers)}"
        flags = [self.address, "--name", name, "--nthreads", 1, "--no-nanny", "--memory-limit", 0]
        flags += ["--local-directory", self._folder / name]

        def ready():
            return "Registered to" in worker.log.read_text()

        worker = self._launch(name, "worker", flags, ready, environment)
        self.workers.append(worker)
        return worker

    def _launch(self, name, kind, flags, ready, environment=None):
        command = [sys.executable, "-m", "dask", kind, *flags, *_QUIET]
        log = self._folder / name / f"{name}.log"
        process = Process(command, log, ready, _ENVIRONMENT | (environment or {}))
        self.callback(process.kill)
        return process.launch()
