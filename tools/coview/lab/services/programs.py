"""Programs from conda-forge, installed on first use into the user's cache. No conda is needed."""

import asyncio
import re
import shutil
from pathlib import Path

import platformdirs
from filelock import FileLock

from coview.core.errors import UnavailableError

_CHANNEL = "conda-forge"


def program(name: str, package: str | None = None) -> Path:
    """The executable `name`. `package` is the conda spec that has it, when that is not `name`."""
    spec = package or name
    prefix = platformdirs.user_cache_path("coview") / "programs" / re.sub(r"\W+", "-", spec)
    installed = prefix / ".installed"
    if not installed.exists():
        prefix.parent.mkdir(parents=True, exist_ok=True)
        # Installed in place, because a conda package records its prefix and cannot be moved.
        with FileLock(f"{prefix}.lock"):
            if not installed.exists():
                shutil.rmtree(prefix, ignore_errors=True)
                asyncio.run(_install(spec, prefix))
                installed.touch()
    return prefix / "bin" / name


async def _install(spec: str, prefix: Path) -> None:
    from rattler import VirtualPackage, exceptions, install, solve

    try:
        records = await solve([_CHANNEL], [spec], virtual_packages=VirtualPackage.detect())
        await install(records, prefix, show_progress=False)
    except (exceptions.GatewayError, exceptions.SolverError, exceptions.InstallerError) as error:
        raise UnavailableError(f"cannot install {spec} from {_CHANNEL}: {error}") from None
