"""This version beside an older checkout."""

import shutil
import subprocess
from pathlib import Path

from benchmarks.support.load import python_of
from coview.storage.releases import Store


def add_against(parser):
    parser.add_argument("--against", type=Path, help="an older checkout, with its own .venv")


def checkouts_of(against):
    """By name. None is this installation."""
    return {"coview": None} | ({"The older one": against} if against else {})


def stores_for(against, markets, scratch):
    """A copy of one made-up store for each version. The older writes it, so that both read it."""
    script = (
        "from benchmarks.support.reference import reference_store;"
        f"print(reference_store((15_000,) * {markets}, seed=40).url)"
    )
    made = subprocess.check_output([python_of(against), "-c", script], cwd=against, text=True)
    return {
        name: Store(shutil.copytree(made.strip(), Path(scratch, name)))
        for name in checkouts_of(against)
    }
