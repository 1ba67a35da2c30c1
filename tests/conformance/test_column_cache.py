"""A scan that wants few columns reads each Avro block once, and gives the same rows whether or not they were cached."""

import pyarrow as pa
import pytest

from harness import scan, statistics
from writing import NO_SERVICES, write

COUNT = 12_000


def row(n, version):
    return {
        "id": f"key{n}",
        "ts": version,
        "n": n,
        "label": None if n % 3 == 0 else f"{n}v{version}",
        "pair": {"version": version, "items": [n] * (n % 3)},
        # Short in a block's first batches, so that its cache is given up part way.
        "body": "b" * (n % 7 if n < COUNT // 2 else 900),
        "padding": "p" * 100,
    }


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    path = tmp_path_factory.mktemp("cached") / "table"
    create = ["--key", "id", "--order-by", "ts", "--buckets", "1"]
    write(path, pa.Table.from_pylist([row(n, 2) for n in range(200)]), *create, *NO_SERVICES, mode="insert")
    for version, step in ((1, 1), (3, 5), (0, 4)):
        write(path, pa.Table.from_pylist([row(n, version) for n in range(0, COUNT, step)]), *NO_SERVICES)
    return path


def expected(columns, keep=lambda _: True):
    rows = (row(n, 3 if n % 5 == 0 else 2 if n < 200 else 1) for n in range(COUNT))
    return [{name: each[name] for name in columns} for each in rows if keep(each)]


def log_bytes(table):
    return sum(path.stat().st_size for path in table.glob(".*.log.*"))


@pytest.mark.parametrize("columns", [["n", "label", "ts"], ["n", "pair"], ["n", "body"]])
@pytest.mark.parametrize(
    "flags",
    [
        ["--threads", 3],
        ["--set", "hoodie.read.stream.batch_size=700"],
        ["--memory-limit", "4M"],
        ["--set", "hudic.merge.min.passes=2"],
    ],
)
def test_the_rows_are_the_winners(table, columns, flags):
    assert scan(table, "--columns", ",".join(columns), *flags).sort_by("n").to_pylist() == expected(columns)


def test_a_filter_finds_the_winners_of_a_wide_result(table):
    rows = scan(table, "--no-meta", "--where", "label like '%00v%'").sort_by("n").to_pylist()
    assert rows == expected(row(0, 0), lambda each: "00v" in (each["label"] or ""))


@pytest.mark.parametrize("flags", [["--columns", "n,label"], ["--where", "label = '10v3'"]])
def test_the_logs_are_read_once(table, flags):
    assert statistics("scan", table, *flags)["bytes_read"] < 1.2 * log_bytes(table)


def test_a_large_column_is_not_cached(table):
    figures = statistics("scan", table, "--columns", "body", "--threads", 1)
    assert figures["bytes_read"] > 1.5 * log_bytes(table)


def test_values_too_large_for_the_merge_cost_it_no_pass(tmp_path):
    def version(ts):
        return [row(n, ts) | {"body": "b" * (20_000 if ts == 1 and n < 300 else 5)} for n in range(COUNT)]

    write(tmp_path, pa.Table.from_pylist(version(0)), "--key", "id", "--order-by", "ts", "--buckets", "1", *NO_SERVICES)
    for ts in (1, 2):
        write(tmp_path, pa.Table.from_pylist(version(ts)), *NO_SERVICES)
    flags = ["--columns", "n,body", "--memory-limit", "12M"]
    assert scan(tmp_path, *flags).sort_by("n").to_pylist() == [{"n": n, "body": "bbbbb"} for n in range(COUNT)]
    assert statistics("scan", tmp_path, *flags)["merge_passes"] == 1


def test_nothing_is_reserved_for_a_block_that_the_merge_does_not_decode(tmp_path):
    count = 40_000
    rows = pa.table({"id": range(count)} | {f"c{n}": range(count) for n in range(6)})
    write(tmp_path, rows, "--key", "id", *NO_SERVICES, mode="insert")
    write(tmp_path, rows, *NO_SERVICES)  # with positions, and no ordering field

    def peak(columns):
        flags = ["--columns", columns, "--threads", 1, "--set", "hoodie.read.stream.batch_size=500"]
        return statistics("scan", tmp_path, *flags)["peak_memory"]

    assert peak("c0,c1,c2,c3") - peak("c0") < 8 * count
