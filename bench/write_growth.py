#!/usr/bin/env python3
"""Measure how the cost of hudic's writes grows with the input, and with a table's history.

Each figure is a ratio within one run, of CPU time, so a busy machine changes it little. The rows are made here, with random
keys. The rows that hudic leaves are checked.
"""

import argparse
import fnmatch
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
import pyarrow as pa

CREATE = ["--key", "id", "--order-by", "ts", "--partition-by", "part"]
PEAK_MB = 256
BATCH_ROWS = 1000
WINDOW = 40  # upserts that are averaged: whole rounds of compaction and archival


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float


class Ratio(NamedTuple):
    name: str
    before: float
    after: float
    goal: float


def run(command: str, *arguments: object) -> Cost:
    """GNU time gives the peak, since a child of this process would start with its size."""
    call = ["/usr/bin/time", "-f", "%M", command, *map(str, arguments)]
    started = time.perf_counter()
    with subprocess.Popen(call, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as process:
        errors = process.stderr.read() if process.stderr else ""
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(errors)
    return Cost(time.perf_counter() - started, usage.ru_utime + usage.ru_stime, int(errors.split()[-1]) / 1024)


def has_rows(command: str, table: Path, want: pl.DataFrame, *flags: str) -> bool:
    call = [command, "scan", str(table), "--columns", ",".join(want.columns), "--format", "arrow", *flags]
    got = pl.DataFrame(pa.ipc.open_stream(subprocess.run(call, stdout=subprocess.PIPE, check=True).stdout).read_all())
    return got.cast(want.schema).hash_rows().sort().equals(want.hash_rows().sort())


def check_rows(command: str, table: Path, want: pl.DataFrame, *flags: str) -> None:
    if not has_rows(command, table, want, *flags):
        sys.exit(f"{table} has other rows than were written")


def trips(numbers: pl.Series, version: int) -> pl.DataFrame:
    """Ride records in four partitions. A number always gives the same key."""
    n = pl.col("n")
    noise = [(n + version * 2**40).hash(salt) for salt in range(6)]
    return numbers.to_frame("n").select(
        id=pl.format("{}-{}", n.hash(100), n.hash(101) % 10**15),
        ts=(noise[0] % 1000).cast(pl.Int64) + 1000 * version,
        rider=pl.format("rider-{}", n.hash(102) % 200_000),
        driver=pl.format("driver-{}", noise[1] % 5000),
        latitude=noise[2] % 10**9 / 1e7,
        longitude=noise[3] % 10**9 / 1e7,
        fare=noise[4] % 20_000 / 100,
        note=pl.format("call {} on arrival", noise[5] % 10**9),
        part=pl.format("city{}", n % 4),
    )


def numbers(start: int, end: int) -> pl.Series:
    return pl.int_range(start, end, eager=True)


def load_and_upsert(options: argparse.Namespace, scratch: Path, count: int) -> tuple[Cost, Cost]:
    """The upsert has as many rows as the table, and one in ten is new."""
    table, source, new = scratch / "sized", scratch / "input.parquet", count // 10
    loaded, changed = trips(numbers(0, count), 0), trips(numbers(new, count + new), 1)
    loaded.write_parquet(source)
    load = run(options.hudic, "write", table, source, "--mode", "insert", *CREATE, *options.flags)
    changed.write_parquet(source)
    upsert = run(options.hudic, "write", table, source, *options.flags)
    check_rows(options.hudic, table, pl.concat([loaded[:new], changed]).select("id", "ts"))
    shutil.rmtree(table)
    return load, upsert


def by_size(options: argparse.Namespace, scratch: Path) -> list[Ratio]:
    small = [load_and_upsert(options, scratch, options.rows) for _ in range(3)]
    large, ratios = load_and_upsert(options, scratch, 10 * options.rows), []
    for index, name in enumerate(("load", "upsert")):
        seconds = statistics.median(costs[index].cpu_seconds for costs in small)
        megabytes = max(costs[index].megabytes for costs in small)
        ratios.append(Ratio(f"{name} of 10 times the rows, s", seconds, large[index].cpu_seconds, 11))
        ratios.append(
            Ratio(f"{name} of 10 times the rows, MB", megabytes, large[index].megabytes, min(1.25, PEAK_MB / megabytes))
        )
    return ratios


def scan_seconds(command: str, table: Path) -> float:
    return min(run(command, "scan", table, "--no-meta", "--format", "null").cpu_seconds for _ in range(3))


def by_history(options: argparse.Namespace, scratch: Path) -> list[Ratio]:
    """An upsert's cost includes the services that it runs."""
    table, source, count = scratch / "aged", scratch / "input.parquet", options.rows
    versions, costs, new = [trips(numbers(0, count), 0)], [], BATCH_ROWS * options.new_percent // 100
    versions[0].write_parquet(source)
    run(options.hudic, "write", table, source, "--mode", "insert", *CREATE, *options.flags)
    for version in range(1, options.upserts + 1):
        old = numbers(0, count).sample(BATCH_ROWS - new, seed=version)
        versions.append(trips(pl.concat([old, numbers(count, count + new)]), version))
        versions[-1].write_parquet(source)
        costs.append(run(options.hudic, "write", table, source, *options.flags).cpu_seconds)
        count += new
    rows = pl.concat(versions).unique("id", keep="last")
    check_rows(options.hudic, table, rows)
    rows.write_parquet(source)
    run(options.hudic, "write", scratch / "loaded", source, "--mode", "insert", *CREATE, *options.flags)
    early, late = costs[: max(options.upserts // 10 + WINDOW // 2, WINDOW)][-WINDOW:], costs[-WINDOW:]
    scans = [scan_seconds(options.hudic, path) for path in (scratch / "loaded", table)]
    name = f"upsert {options.upserts // 10} and {options.upserts}"
    return [
        Ratio(f"{name}, median s", statistics.median(early), statistics.median(late), 2),
        Ratio(f"{name}, mean s", statistics.mean(early), statistics.mean(late), 2),
        Ratio("scan, loaded and upserted, s", scans[0], scans[1], 2),
    ]


def main() -> int:
    parts = {"size": by_size, "history": by_history}
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other flags go to each write.")
    parser.add_argument("--only", default="*", help=f"a glob over: {', '.join(parts)}")
    parser.add_argument("--hudic", default="build/hudic")
    parser.add_argument("--rows", type=int, default=1_000_000, help="of the smaller input, and of the table at first")
    parser.add_argument("--upserts", type=int, default=1000)
    parser.add_argument("--new-percent", type=int, default=10, help="of the keys in each small upsert")
    options, flags = parser.parse_known_args()
    options.flags, short = flags, []
    print(f"{'':36}  before    after  ratio  at most")
    for part in fnmatch.filter(parts, options.only) or parser.error(f"no part matches {options.only}"):
        with tempfile.TemporaryDirectory() as scratch:
            for name, before, after, goal in parts[part](options, Path(scratch)):
                print(f"{name:36}{before:8.3f} {after:8.3f}{after / before:7.2f}{goal:9.3g}", flush=True)
                short += [name] * (after / before > goal)
    print(f"short: {'; '.join(short)}" if short else "all at their goals")
    return 1 if short else 0


if __name__ == "__main__":
    sys.exit(main())
