#!/usr/bin/env python3
"""Measure how the cost of a scan, a change feed and a compaction grows with the keys, under one memory limit.

hudic writes two tables as a streaming writer leaves them, one with ten times the keys of the other. Each figure is a ratio within
one run. The bytes are all that the process reads, from temporary files too. The rows are checked.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import polars as pl

from write_growth import check_rows, numbers, trips

COMMITS = 20
GOAL = 12
NO_SERVICES = ["--set", "hoodie.table.services.enabled=false"]
CREATE = ["--key", "id", "--order-by", "ts", "--buckets", "2"]


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes_read: float


def run(*call: object) -> Cost:
    start = time.perf_counter()
    with subprocess.Popen([str(each) for each in call], stdout=subprocess.DEVNULL) as process:
        os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)  # its counts last until it is reaped
        counts = dict(line.split(": ") for line in Path(f"/proc/{process.pid}/io").read_text().splitlines())
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{call} failed")
    return Cost(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, int(counts["rchar"]) / 1e6)


def write_table(command: str, table: Path, keys: int) -> tuple[str, pl.DataFrame]:
    """Each commit adds a twentieth of the keys, and updates 2% of the earlier ones. Returns the middle one, and the rows."""
    source, step, instants, versions = table.with_suffix(".parquet"), keys // COMMITS, [], []
    for version in range(COMMITS):
        old = numbers(0, version * step).sample(fraction=0.02, seed=version)
        rows = trips(pl.concat([old, numbers(version * step, (version + 1) * step)]), version)
        rows.write_parquet(source, compression="uncompressed")
        call = [command, "write", table, source, "--json", *NO_SERVICES, *([] if version else CREATE)]
        instants.append(json.loads(subprocess.run(call, stdout=subprocess.PIPE, check=True).stdout)["instant"])
        versions.append(rows.select("id", "ts"))
    source.unlink()
    return instants[COMMITS // 2 - 1], pl.concat(versions).unique("id", keep="last")


def compact(command: str, table: Path, rows: pl.DataFrame | None, flags: list[str]) -> Cost:
    copy = shutil.copytree(table, table.with_name("compacted"))
    os.sync()  # or the compaction would wait for the copy to be written
    cost = run(command, "compact", copy, *flags)
    if rows is not None:
        check_rows(command, copy, rows, "--read-optimized")
    shutil.rmtree(copy)
    return cost


def measure(command: str, keys: int, runs: int, flags: list[str]) -> dict[str, Cost]:
    with tempfile.TemporaryDirectory() as scratch:
        table = Path(scratch, "table")
        since, rows = write_table(command, table, keys)
        check_rows(command, table, rows, *flags)
        os.sync()
        output = ["--format", "null", *flags]
        costs = {
            "scan": [run(command, "scan", table, *output) for _ in range(runs)],
            "changes": [run(command, "changes", table, "--since", since, *output) for _ in range(runs)],
            "compact": [compact(command, table, None if again else rows, flags) for again in range(runs)],
        }
    return {name: Cost(*map(statistics.median, zip(*each, strict=True))) for name, each in costs.items()}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other flags go to each measured command.")
    parser.add_argument("--hudic", default="build/hudic")
    parser.add_argument("--keys", type=int, default=1_000_000, help="of the smaller table")
    parser.add_argument("--memory-limit", default="64M")
    parser.add_argument("--runs", type=int, default=3, help="of each command; the median counts")
    options, flags = parser.parse_known_args()
    flags += ["--memory-limit", options.memory_limit]
    small, large = (measure(options.hudic, keys, options.runs, flags) for keys in (options.keys, 10 * options.keys))
    print(f"{'10 times the keys':20}    before      after  ratio  at most")
    short = []
    for name in small:
        for unit, before, after in zip(("s", "CPU s", "MB read"), small[name], large[name], strict=True):
            print(f"{f'{name}, {unit}':20}{before:10.2f} {after:10.2f}{after / before:7.2f}{GOAL:9}")
            short += [f"{name}, {unit}"] * (after / before > GOAL)
    print(f"short: {'; '.join(short)}" if short else "all at their goals")
    return 1 if short else 0


if __name__ == "__main__":
    sys.exit(main())
