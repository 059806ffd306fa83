"""Joining a Dask cluster, and making sure that it can do the work before any is sent."""

import importlib.metadata
import tempfile
import uuid
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import fsspec

from coview.core.errors import InputError, UnavailableError
from coview.indexer.distributed.scratch import Scratch
from coview.indexer.inputs.settings import ReadingSettings
from coview.indexer.settings import BuildSettings, DaskSettings
from coview.indexer.workers import Workers

try:
    import dask
    import distributed
except ImportError:
    raise InputError("--scheduler needs the dask extra: pip install 'coview[dask]'") from None

# A visitor's hash is DuckDB's, and must be the same whoever reads the file.
_ALIKE = ("coview", "duckdb")
# Tasks under way for each worker thread. Results are taken in order, so a slow one needs slack.
_TASKS_PER_THREAD = 4
# A task's arguments are one partition, which is what bounds them.
_CONFIG = {"distributed.admin.large-graph-warning-threshold": "4GB"}


class DaskCluster(NamedTuple):
    workers: Workers
    scratch: Scratch


@contextmanager
def join_cluster(settings: BuildSettings) -> Iterator[DaskCluster]:
    """Dask runs a lost task again by itself, so a worker's death shows only as a delay."""
    with dask.config.set(_CONFIG), _connect(settings.dask) as client, _scratch(settings) as scratch:
        try:
            _check_workers(client, scratch, settings.dask)
            count = _TASKS_PER_THREAD * sum(client.nthreads().values())
            yield DaskCluster(Workers(count, client.get_executor(pure=False, retries=2)), scratch)
        except distributed.KilledWorker:
            raise UnavailableError(
                "one task killed every worker that took it. Give each worker thread more memory."
            ) from None
        except CancelledError:
            raise UnavailableError(
                f"the Dask scheduler at {settings.dask.scheduler} stopped, or cancelled the work."
            ) from None


def on_this_worker(memory_limit_mb: int) -> ReadingSettings:
    """Temporary files go in the worker's own folder, which Dask clears even after a crash."""
    folder = Path(distributed.get_worker().local_directory)
    return ReadingSettings(memory_limit_mb=memory_limit_mb, scratch=folder)


def _connect(settings: DaskSettings) -> Any:
    try:
        return distributed.Client(
            settings.scheduler, timeout=settings.scheduler_seconds, set_as_default=False
        )
    except Exception as error:  # What is not a scheduler can answer anything.
        raise UnavailableError(
            f"no Dask scheduler answers at {settings.scheduler} ({error}). "
            "Pass the address that `dask scheduler` prints, like tcp://10.0.0.5:8786."
        ) from None


@contextmanager
def _scratch(settings: BuildSettings) -> Iterator[Scratch]:
    url = settings.dask.shared_scratch or str(settings.inputs.scratch or tempfile.gettempdir())
    try:
        system, root = fsspec.url_to_fs(url)
        scratch = Scratch(system, f"{root.rstrip('/')}/coview-{uuid.uuid4().hex}")
        # In an object store it would make a bucket. There, folders need no making.
        if "file" in system.protocol:
            Path(scratch.folder).mkdir(mode=0o770, parents=True)
        scratch.write(b"")
    except Exception as error:  # Each file system has errors of its own.
        raise InputError(f"--shared-scratch cannot be written to: {error}") from None
    try:
        yield scratch
    finally:
        # After a failure, tasks may still be writing, and that must not hide the failure.
        with suppress(OSError):
            system.rm(scratch.folder, recursive=True)


def _check_workers(client: Any, scratch: Scratch, settings: DaskSettings) -> None:
    try:
        client.wait_for_workers(1, timeout=settings.scheduler_seconds)
    except TimeoutError:
        raise UnavailableError(
            f"the Dask scheduler at {settings.scheduler} has no workers. "
            "Start some with `dask worker`, or wait longer with --scheduler-seconds."
        ) from None
    wanted, marker = _versions(), scratch.write(b"")
    remedy = f"Install {wanted} on the scheduler and on every worker."
    try:
        versions = client.run(_versions)
    except ImportError as error:
        raise UnavailableError(f"the cluster cannot run coview ({error}). {remedy}") from None
    for worker, found in versions.items():
        if found != wanted:
            raise UnavailableError(f"the worker at {worker} has {found}. {remedy}")
    # As tasks: a file system must not be used from the loop in which `run` calls a function.
    looks = {
        worker: client.submit(
            Scratch.read, scratch, marker, workers=[worker], allow_other_workers=True, pure=False
        )
        for worker in versions
    }
    for worker, look in looks.items():
        if look.exception() is not None:
            raise InputError(
                f"the worker at {worker} cannot see {scratch.folder}. Pass --shared-scratch with "
                "a folder or URL that every worker can read and write, like s3://bucket/scratch."
            )


def _versions() -> str:
    return " and ".join(f"{name} {importlib.metadata.version(name)}" for name in _ALIKE)
