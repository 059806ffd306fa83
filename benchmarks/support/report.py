"""Timing and printing, the same in every benchmark."""

import argparse
import gc
import statistics
import time

from coview.cli.output import print_table


def median_times(calls, cases, rounds=3):
    """The median microseconds of each named call over the cases.

    The calls take turns, round by round, so that a slow spell of the machine falls on them all.
    """
    times = {name: [] for name in calls}
    gc.collect()
    gc.freeze()
    for _ in range(rounds):
        for name, call in calls.items():
            for case in cases:
                start = time.perf_counter_ns()
                call(case)
                times[name].append(time.perf_counter_ns() - start)
    return {name: statistics.median(taken) / 1000 for name, taken in times.items()}


def report(title, headers, rows):
    print(f"\n{title}")
    print_table(headers, rows)


def run_parts(description, *parts):
    """Call each function, or the one that `--only` names."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--only", choices=[part.__name__ for part in parts])
    only = parser.parse_args().only
    for part in parts:
        if only in (None, part.__name__):
            part()
