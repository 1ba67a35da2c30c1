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
from collections.abc import Callable, Iterable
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


class Subject(NamedTuple):
    table: Path
    since: str
    rows: pl.DataFrame


def compact(command: str, subject: Subject, checks: bool, flags: list[str]) -> Cost:
    copy = shutil.copytree(subject.table, subject.table.with_name("compacted"))
    os.sync()  # or the compaction would wait for the copy to be written
    cost = run(command, "compact", copy, *flags)
    if checks:
        check_rows(command, copy, subject.rows, "--read-optimized")
    shutil.rmtree(copy)
    return cost


def measure(command: str, subjects: list[Subject], runs: int, flags: list[str]) -> dict[str, list[Cost]]:
    """The median cost on each table. The tables take turns, since the machine's speed may drift."""
    output = ["--format", "null", *flags]
    commands: dict[str, Callable[[Subject, int], Cost]] = {
        "scan": lambda subject, _: run(command, "scan", subject.table, *output),
        "changes": lambda subject, _: run(command, "changes", subject.table, "--since", subject.since, *output),
        "compact": lambda subject, turn: compact(command, subject, turn == 0, flags),
    }
    medians = {}
    for name, once in commands.items():
        turns = [[once(subject, turn) for subject in subjects] for turn in range(runs)]
        medians[name] = [median(costs) for costs in zip(*turns, strict=True)]
    return medians


def median(costs: Iterable[Cost]) -> Cost:
    return Cost(*map(statistics.median, zip(*costs, strict=True)))


def make_subject(command: str, table: Path, keys: int, flags: list[str]) -> Subject:
    subject = Subject(table, *write_table(command, table, keys))
    check_rows(command, table, subject.rows, *flags)
    os.sync()
    return subject


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other flags go to each measured command.")
    parser.add_argument("--hudic", default="build/hudic")
    parser.add_argument("--keys", type=int, default=1_000_000, help="of the smaller table")
    parser.add_argument("--memory-limit", default="64M")
    parser.add_argument("--runs", type=int, default=5, help="of each command; the median counts")
    options, flags = parser.parse_known_args()
    flags += ["--memory-limit", options.memory_limit]
    with tempfile.TemporaryDirectory() as scratch:
        sizes = (options.keys, 10 * options.keys)
        subjects = [make_subject(options.hudic, Path(scratch, str(keys)), keys, flags) for keys in sizes]
        costs = measure(options.hudic, subjects, options.runs, flags)
    print(f"{'10 times the keys':20}    before      after  ratio  at most")
    short = []
    for name, (small, large) in costs.items():
        for unit, before, after in zip(("s", "CPU s", "MB read"), small, large, strict=True):
            print(f"{f'{name}, {unit}':20}{before:10.2f} {after:10.2f}{after / before:7.2f}{GOAL:9}")
            short += [f"{name}, {unit}"] * (after / before > GOAL)
    print(f"short: {'; '.join(short)}" if short else "all at their goals")
    return 1 if short else 0


if __name__ == "__main__":
    sys.exit(main())
