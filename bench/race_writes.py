#!/usr/bin/env python3
"""Time hudic's writes and compactions beside Spark, delta-rs and hudi-rs, on copies of the tables of bench/make_bench.py.

All write zstd and start from files in the page cache. hudic is timed as a whole process, delta-rs inside Python, hudi-rs's crate
inside bench/hudi_core, and Spark in a JVM that has already done the same on a small table. Spark runs once; the others take the best
of `--runs`. The rows that hudic and hudi-rs leave are checked every time. If hudi-rs fails or leaves other rows, it is not counted.
"""

import argparse
import fnmatch
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import polars as pl
import pyarrow.parquet as pq

from race import ANSWER, BENCH, CRATE, CRATE_VERSION, NotCounted, Timing, run_peer
from write_growth import CREATE, PEAK_MB, check_rows, has_rows, run

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tools" / "spark"))
os.environ.update(TZ="UTC", SPARK_LOCAL_IP="127.0.0.1", PYSPARK_PYTHON=sys.executable)

RELEASE = "1.2.0"
SPARK_OPTIONS = {
    "hoodie.datasource.write.partitionpath.field": "part",
    "hoodie.parquet.compression.codec": "zstd",
    "hoodie.write.record.merge.mode": "EVENT_TIME_ORDERING",
}

# name: (table, rows to upsert, goal: times as fast as Spark, goal: times as fast as delta-rs)
WORKLOADS = {
    "compact/typical": ("typical", 0, 20, 0),
    "compact/hot_keys": ("hot_keys", 0, 50, 0),
    "compact/wide_partial": ("wide_partial", 0, 50, 0),
    "load/typical": ("typical", 0, 8, 1),
    "upsert/100k": ("typical", 100_000, 35, 8),
    "upsert/1k": ("typical", 1_000, 50, 12),
}


def timed(action: Callable[[], object]) -> float:
    started = time.perf_counter()
    action()
    return time.perf_counter() - started


def fresh(source: Path | None, copy: Path) -> Path:
    shutil.rmtree(copy, ignore_errors=True)
    if source:
        shutil.copytree(source, copy)
    os.sync()
    return copy


def spark_table(spark: Any, folder: Path) -> Any:
    import lake

    return lake.Table(spark, folder, RELEASE, "", "core", options=SPARK_OPTIONS)


@cache
def warm_spark(scratch: Path) -> Any:
    import lake

    spark = lake.start_spark(RELEASE, cores=2, memory="10g")
    table = spark_table(spark, scratch / "warm_up")
    rows = spark.range(50_000).selectExpr("string(id) as id", "1L as ts", "rand() as x", "string(id % 2) as part")
    table.write(rows, "bulk_insert")
    table.write(rows)
    table.compact()
    return spark


class Workload:
    def __init__(self, name: str, scratch: Path) -> None:
        self.kind, self.scratch, self.input = name.split("/")[0], scratch, scratch / "input.parquet"
        table, changed, self.spark_goal, self.delta_goal = WORKLOADS[name]
        if not (BENCH / table / ANSWER).exists():
            sys.exit(f"no table: run bench/make_bench.py {table}")
        self.table = None if self.kind == "load" else BENCH / table / "table"
        self.before = self.after = batch = pl.read_parquet(BENCH / table / ANSWER).select(pl.exclude("^_hoodie_.*$"))
        if changed:
            is_new = pl.int_range(pl.len()) % 10 == 0
            batch = self.before.sample(changed, seed=1).with_columns(
                ts=pl.col("ts") + 10**9,
                status=pl.lit("paid"),
                id=pl.when(is_new).then(pl.col("id").str.reverse()).otherwise("id"),
            )
            self.after = pl.concat([self.before.join(batch, on="id", how="anti"), batch])
        batch.write_parquet(self.input)
        self.scan_flags = ["--read-optimized"] * (self.kind == "compact")

    def spark(self) -> float:
        table = spark_table(warm_spark(self.scratch), self.scratch / f"t{time.time_ns()}")
        fresh(self.table, table.path)
        if self.table:
            properties = (self.table / ".hoodie/hoodie.properties").read_text()
            table.options["hoodie.table.name"] = re.findall(r"^hoodie.table.name=(.*)", properties, re.M)[0]
        if self.kind == "compact":
            seconds = timed(table.compact)
            if table.completed()[-1][2].suffix != ".commit":
                sys.exit("Spark did not compact")
        else:
            operation = "bulk_insert" if self.kind == "load" else "upsert"
            seconds = timed(lambda: table.write(table.spark.read.parquet(str(self.input)), operation))
        shutil.rmtree(table.folder)
        return seconds

    def delta(self) -> float:
        from deltalake import DeltaTable, WriterProperties, write_deltalake

        zstd, path = WriterProperties(compression="ZSTD", compression_level=1), fresh(None, self.scratch / "delta")

        def load(rows: Any) -> None:
            write_deltalake(path, rows, partition_by=["part"], writer_properties=zstd)

        def upsert() -> None:
            on = "t.id = s.id and t.part = s.part"
            merge = DeltaTable(path).merge(pq.read_table(self.input), on, "s", "t", writer_properties=zstd)
            merge.when_matched_update_all("s.ts >= t.ts").when_not_matched_insert_all().execute()

        if self.kind == "load":
            return timed(lambda: load(pq.read_table(self.input)))
        load(self.before.to_arrow())
        return timed(upsert)

    def hudi_rs(self, command: str) -> Timing:
        """`command` is hudic, which reads the result."""
        path = fresh(self.table, self.scratch / "hudi_rs")
        timing = run_peer(CRATE, self.kind, path, *[self.input] * (self.kind != "compact"))
        try:
            if not has_rows(command, path, self.after, *self.scan_flags):
                raise NotCounted("it leaves other rows than it should")
        except subprocess.CalledProcessError as error:
            raise NotCounted("hudic cannot read the table that it leaves") from error
        return timing

    def hudic(self, command: str) -> tuple[float, float]:
        """Seconds and MB."""
        path = fresh(self.table, self.scratch / "ours")
        calls: dict[str, list[object]] = {
            "compact": ["compact", path],
            "load": ["write", path, self.input, "--mode", "insert", *CREATE],
            "upsert": ["write", path, self.input],
        }
        cost = run(command, *calls[self.kind])
        check_rows(command, path, self.after, *self.scan_flags)
        return cost.seconds, cost.megabytes


def race(name: str, scratch: Path, options: argparse.Namespace) -> list[str]:
    """Prints one line and why hudi-rs is missing from it, and returns what falls short."""
    work = Workload(name, scratch)
    ours = [work.hudic(options.hudic) for _ in range(options.runs)]
    seconds, peak = min(ours)[0], max(peak for _, peak in ours)
    delta = min(work.delta() for _ in range(options.runs)) if work.delta_goal else None
    peers = {
        "Spark": (None if options.no_spark else work.spark(), work.spark_goal),
        "delta-rs": (delta, work.delta_goal),
    }
    line, short = f"{name:22}{seconds:8.3f}{peak:5.0f}", [f"{peak:.0f} MB"] * (peak > PEAK_MB)
    for label, (theirs, goal) in peers.items():
        line += f"{theirs:12.2f}{theirs / seconds:7.1f}{goal:5g}" if theirs else " " * 24
        if theirs and theirs / seconds < goal:
            short.append(f"{theirs / seconds:.1f}x {label}")
    try:
        best = min(work.hudi_rs(options.hudic) for _ in range(options.runs))
        line += f"{best.seconds:12.2f}{best.megabytes:6.0f}{best.seconds / seconds:7.1f}"
    except NotCounted as reason:
        line = f"{line.rstrip()}\n  hudi-rs {CRATE_VERSION} is not counted: {reason}"
    print(line, flush=True)
    return short


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="*", help=f"a glob over: {', '.join(WORKLOADS)}")
    parser.add_argument("--hudic", default="build/hudic")
    parser.add_argument("--runs", type=int, default=2)
    parser.add_argument("--no-spark", action="store_true", help="start no JVM, and leave Spark's goals unchecked")
    options = parser.parse_args()
    chosen = fnmatch.filter(WORKLOADS, options.only) or parser.error(f"no workload matches {options.only}")
    print(f"{'workload':22} hudic s   MB     Spark s  times goal  delta-rs s  times goal   hudi-rs s    MB  times")
    with tempfile.TemporaryDirectory() as scratch:
        short = [f"{name} {' '.join(figures)}" for name in chosen if (figures := race(name, Path(scratch), options))]
    print(f"{len(chosen) - len(short)} of {len(chosen)} at their goals" + "; short: " * bool(short) + ", ".join(short))
    return 1 if short else 0


if __name__ == "__main__":
    sys.exit(main())
