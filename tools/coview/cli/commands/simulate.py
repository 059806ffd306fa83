"""Write the files of a simulated marketplace.

Listings, a calendar, blocks, interactions and reviews, as Parquet that `coview build` reads. The
log ends as today begins.

Example:
  coview simulate --out data --listings 2000 --sessions 20000
"""

import shlex
from pathlib import Path

from coview.cli.options import CommandOptions
from coview.cli.output import print_json, print_table, progress, say
from coview.core.days import date_of
from coview.lab.simulator.settings import SimulationSettings


class SimulateOptions(CommandOptions):
    counts = ("listings",)
    everyday = ("out", "listings", "sessions", "seed")

    simulation: SimulationSettings
    out: Path
    """The folder to write to."""


def run(options: SimulateOptions, as_json: bool) -> None:
    from coview.lab.simulator.files import write_files
    from coview.lab.simulator.simulation import Simulation

    asked, today = options.simulation, date_of(options.clock.local_day("UTC")[0])
    rows = write_files(Simulation(asked, today), options.out, progress=progress)
    paths = {name: str(options.out / f"{name}.parquet") for name in rows}
    if as_json:
        files = {name: {"path": paths[name], "rows": rows[name]} for name in rows}
        print_json({"simulated": True, "seed": asked.seed, "today": today, "files": files})
        return
    say(f"Simulated data, from seed {asked.seed}: {asked.days} days up to {today}.\n")
    print_table(["File", "Rows"], [(paths[name], f"{rows[name]:,}") for name in rows])
    inputs = [f"--{name} {shlex.quote(paths[name])}" for name in rows if name != "reviews"]
    pinned = f" --today {today}" if options.today else ""
    say(f"\nNext: coview build {' '.join(inputs)} --store store{pinned}")
