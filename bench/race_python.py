#!/usr/bin/env python3
"""Time the Python package beside hudi-rs's on the table `typical` of bench/make_bench.py. `make bench` runs it.

Each query opens the table and runs in a fresh process, after the imports, so it pays for the memory that it first touches. hudi-rs is
given the two columns that an aggregate needs, and runs with and without row positions. The best time of each reader counts, and their
answers must agree.
"""

import argparse
import json
import subprocess
import sys
import time
from typing import Any

from race import BENCH

GOALS = {"to_arrow": 5, "polars": 20, "duckdb": 20}
COLUMNS = ["status", "fare"]


def answer(query: str, rows: Any) -> Any:
    import duckdb
    import polars as pl

    if query == "to_arrow":
        return rows.num_rows
    if query == "polars":
        totals = rows.group_by("status").agg(pl.col("fare").sum()).collect().rows()
    else:
        totals = duckdb.sql("select status, sum(fare) from rows group by status").fetchall()
    return sorted(f"{status} {total:.9g}" for status, total in totals)


def once(table: str, query: str, reader: str) -> None:
    """Runs in a child process; prints seconds and the answer."""
    import duckdb
    import polars as pl
    import pyarrow as pa
    from hudi import HudiReadOptions, HudiTable

    import hudic

    def ours() -> Any:
        scan = hudic.open(table).scan(meta=True)
        return {"to_arrow": scan.to_arrow, "polars": scan.to_polars_lazy, "duckdb": scan.to_duckdb}[query]()

    def theirs() -> Any:
        settings = {"hoodie.merge.use.record.positions": str(reader == "positions").lower()}
        options = HudiReadOptions([], None if query == "to_arrow" else COLUMNS, settings)
        rows = pa.Table.from_batches(HudiTable(table).read(options))
        return pl.DataFrame(rows).lazy() if query == "polars" else rows

    duckdb.execute("set autoinstall_known_extensions = false")
    tiny = pa.table({"status": ["a"], "fare": [1.0]})
    answer(query, pl.DataFrame(tiny).lazy() if query == "polars" else tiny)  # the engines' own first-use costs
    started = time.perf_counter()
    rows = ours() if reader == "hudic" else theirs()
    result = answer(query, rows)
    print(json.dumps([time.perf_counter() - started, result]))


def best(query: str, readers: list[str], runs: int) -> tuple[float, Any]:
    calls = [[sys.executable, __file__, "--once", str(BENCH / "typical" / "table"), query, name] for name in readers]
    seconds, result = min(json.loads(subprocess.check_output(call)) for call in calls * runs)
    return seconds, result


def main() -> int | None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=2)
    parser.add_argument("--once", nargs=3, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.once:
        return once(*options.once)
    short = []
    print("Python     hudi-rs s  hudic s  x hudi-rs goal")
    for query, goal in GOALS.items():
        theirs, their_answer = best(query, ["keys", "positions"], options.runs)
        ours, our_answer = best(query, ["hudic"], options.runs + 1)
        print(f"{query:9}{theirs:11.3f}{ours:9.3f}{theirs / ours:11.1f}{goal:5}", flush=True)
        short += [f"{query} answers {our_answer}, not {their_answer}"] * (our_answer != their_answer)
        short += [f"{query} {theirs / ours:.1f}x"] * (theirs / ours < goal)
    print("short: " + ", ".join(short) if short else "all at their goals")
    return 1 if short else 0


if __name__ == "__main__":
    sys.exit(main())
