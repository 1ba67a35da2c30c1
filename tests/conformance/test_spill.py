"""Work that needs many passes spills once: the same rows, a cost that stays linear, and nothing left behind."""

import itertools
import os
import random
import resource
import shutil
import subprocess
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pytest

import conform
import tablemaker
from harness import HUDIC, TABLES, describe, read, scan, statistics
from writing import NO_SERVICES, delete, write

ALWAYS = ["--set", "hudic.merge.max.passes=0"]
NEVER = ["--set", "hudic.merge.max.passes=4096"]
WAYS = [
    [*ALWAYS, "--threads", "1"],
    [*ALWAYS, "--merger", "record_batch", "--threads", "3"],
    [*ALWAYS, "--set", "hudic.merge.min.passes=5", "--set", "hoodie.read.stream.batch_size=3", "--threads", "3"],
]


def test_spilled_rows_are_sparks(corpus):
    """Every third query of the tables that have logs, in each way by turns."""
    folders = [corpus(name).parent for name in TABLES if any(corpus(name).glob("**/.*.log.*"))]
    cases = [case for folder in folders for case in list(conform.table_cases(folder, conform.GROUPS))[::3]]
    verdicts = [(case.name, *conform.judge(case, HUDIC, way)) for case, way in zip(cases, itertools.cycle(WAYS))]
    assert verdicts and [verdict for verdict in verdicts if verdict[1] != "ok"] == []


# ---- Under a limit ----

COUNT = 20_000
LIMIT = ["--memory-limit", "4M", "--threads", "1"]


def numbered(numbers, version):
    numbers = pa.array(numbers, pa.int64())
    keys = pc.utf8_lpad(numbers.cast(pa.string()), 48, "k")
    return pa.table({"id": keys, "n": numbers, "ts": pa.repeat(version, len(numbers))})


class Grown:
    """One slice, merged by key. Its logs update base rows, of which some win, add as many keys again, and delete."""

    def __init__(self, path, count):
        self.path, self.count = path, count
        create = ["--key", "id", "--order-by", "ts", "--buckets", "1"]
        self.since = write(path, numbered(range(count), 2), *create, *NO_SERVICES, mode="insert")["instant"]
        write(path, numbered(range(0, 2 * count, 3), 3), *NO_SERVICES)
        write(path, numbered(range(count // 2, 2 * count), 1), *NO_SERVICES)
        write(path, numbered(range(0, 2 * count, 7), 9).select(["id", "ts"]), *NO_SERVICES, mode="delete")
        assert [each["merged"] for each in describe("plan", path)["slices"]] == ["by key"]
        self.rows = [(n, 3 if n % 3 == 0 else 2 if n < count else 1) for n in range(2 * count) if n % 7]


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    return Grown(tmp_path_factory.mktemp("small") / "table", COUNT)


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    return Grown(tmp_path_factory.mktemp("large") / "table", 4 * COUNT)


def pairs(rows):
    return list(zip(rows["n"].to_pylist(), rows["ts"].to_pylist(), strict=True))


@pytest.mark.parametrize("flags", [[], ["--merger", "record_batch"], ["--set", "hudic.merge.columns=n:max"]])
def test_a_scan_spills_within_its_limit(large, flags):
    assert sorted(pairs(scan(large.path, *LIMIT, *flags))) == large.rows
    figures = statistics("scan", large.path, *LIMIT, *flags)
    assert figures["bytes_spilled"] and figures["peak_memory"] <= 4 << 20


def test_a_scan_that_fits_spills_nothing(large):
    figures = statistics("scan", large.path)
    assert (figures["bytes_spilled"], figures["merge_passes"]) == (0, 1)


def test_changes_spill_within_their_limit(large):
    feed = read("changes", large.path, "--since", large.since, "--columns", "n", *LIMIT)
    old = range(large.count)
    expected = [(n, "update" if n % 7 else "delete") for n in old if n % 7 == 0 or n % 3 == 0]
    expected += [(n, "insert") for n, _ in large.rows if n >= large.count]
    assert sorted(zip(*feed.to_pydict().values(), strict=True)) == expected


@pytest.mark.parametrize("command", ["scan", "changes"])
def test_the_bytes_read_and_spilled_grow_with_the_keys(small, large, command):
    def cost(table):
        figures = statistics(command, table.path, *(["--since", table.since] if command == "changes" else []), *LIMIT)
        return figures["bytes_read"] + figures["bytes_spilled"]

    assert cost(large) <= 5 * cost(small)


@pytest.mark.parametrize("merger", ["hash", "record_batch"])
def test_a_compaction_that_spills_keeps_the_order(large, tmp_path, merger):
    table = shutil.copytree(large.path, tmp_path / "table")
    before = scan(table, "--read-optimized", "--threads", 1)["n"].to_pylist()
    describe("compact", table, "--memory-limit", "12M", "--merger", merger)
    after = pairs(scan(table, "--read-optimized", "--threads", 1))
    kept = [n for n in before if n % 7]
    assert [n for n, _ in after[: len(kept)]] == kept
    assert sorted(after) == large.rows


def test_a_delete_by_filter_spills_its_keys(large, tmp_path):
    table = shutil.copytree(large.path, tmp_path / "table")
    result = delete(table, "ts < 3", "--memory-limit", "16M", *NO_SERVICES)
    kept = [row for row in large.rows if row[1] == 3]
    assert result["deletes"] == len(large.rows) - len(kept)
    assert sorted(pairs(scan(table))) == kept


@pytest.mark.parametrize("command", ["scan", "changes"])
def test_without_a_temporary_folder_the_passes_read_the_files(small, tmp_path, command):
    call = [command, small.path, *(["--since", small.since] if command == "changes" else []), *LIMIT]
    nowhere = ["--set", f"hoodie.memory.spillable.map.path={tmp_path / 'absent'}"]
    assert statistics(*call)["bytes_spilled"] and not statistics(*call, *nowhere)["bytes_spilled"]
    assert sorted(pairs(read(*call, *nowhere))) == sorted(pairs(read(*call)))


@pytest.mark.parametrize("command", ["scan", "changes"])
def test_a_disk_that_fills_at_any_stage_changes_no_row(small, command):
    call = [command, small.path, *(["--since", small.since] if command == "changes" else []), *LIMIT]
    expected = read(*call).sort_by("n")
    for size in (1 << bits for bits in range(17, 24, 2)):
        got = read(*call, preexec_fn=lambda size=size: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size)))
        assert got.sort_by("n").equals(expected), size


class Noted:
    """One slice of 2,000 rows with short notes. Its log updates them with notes of one size, and adds as many keys with another."""

    def __init__(self, path, updated_size, new_size):
        def rows(numbers, version, size):
            notes = pa.array([f"{n:0{size}}" for n in numbers])
            return numbered(numbers, version).append_column("note", notes)

        self.path = path
        create = ["--key", "id", "--order-by", "ts", "--buckets", "1"]
        self.since = write(path, rows(range(2000), 1, 1), *create, *NO_SERVICES, mode="insert")["instant"]
        logged = pa.concat_tables([rows(range(2000), 2, updated_size), rows(range(2000, 4000), 2, new_size)])
        write(path, logged, *NO_SERVICES)
        self.rows = logged.to_pydict()


def test_changes_spill_an_insert_once(tmp_path):
    table = Noted(tmp_path / "table", 1, 5000)
    assert 1 < statistics("changes", table.path, "--since", table.since, *ALWAYS)["bytes_spilled"] / (2000 * 5000) < 1.3


def test_inserts_come_once_if_the_disk_fills_after_they_were_spilled(tmp_path):
    table = Noted(tmp_path / "table", 5000, 1)
    call = ["changes", table.path, "--since", table.since, "--columns", "n", *ALWAYS]
    got = read(*call, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (2 << 20, 2 << 20)))
    expected = [(n, "update" if n < 2000 else "insert") for n in range(4000)]
    assert sorted(zip(*got.to_pydict().values(), strict=True)) == expected


def io_counts(*call):
    """The system's counts, which include temporary files."""
    with subprocess.Popen([HUDIC, *map(str, call)], stdout=subprocess.DEVNULL) as child:
        os.waitid(os.P_PID, child.pid, os.WEXITED | os.WNOWAIT)  # its counts last until it is reaped
        lines = Path(f"/proc/{child.pid}/io").read_text().splitlines()
    assert child.returncode == 0
    return {name: int(count) for name, count in (line.split(": ") for line in lines)}


def test_changes_read_their_spill_a_few_times_after_a_schema_change(tmp_path):
    """The new column's default updates every row of a file group that no commit wrote."""
    fields = [("n", "long"), ("ts", "long")]
    table = tablemaker.Table(tmp_path, fields, "ts")
    table.write_base(numbered(range(100_000), 1), use_dictionary=False, data_page_size=1 << 16)
    since = int(table.slice_instants["f1-0"]) + 1
    table.schema = tablemaker.record([("id", "string"), *fields, {"name": "x", "type": "long", "default": 7}])
    table.write_base([{"id": "z", "n": 1, "ts": 1, "x": 1}], "f2-0")
    counts = io_counts("changes", table.path, "--since", since, "--format", "null", *LIMIT)
    assert counts["rchar"] < 3 * counts["wchar"]


def test_a_compaction_spills_only_the_keys_of_new_records(tmp_path):
    table = Noted(tmp_path / "table", 1, 5000)
    assert io_counts("compact", table.path, *ALWAYS)["wchar"] < 2000 * 5000 / 4  # the new base file compresses well
    assert scan(table.path, "--read-optimized", "--no-meta").sort_by("n").to_pydict() == table.rows


@pytest.mark.parametrize("way", [NEVER, ALWAYS], ids=["passes", "spilled"])
@pytest.mark.parametrize("merger", ["hash", "record_batch"])
@pytest.mark.parametrize("by_position", [False, True])
def test_a_delete_block_of_many_batches(tmp_path, way, merger, by_position):
    table = tablemaker.Table(tmp_path / "table", [("n", "long"), ("ts", "long")], "ts")
    rows = numbered(range(4000), 5).to_pylist()
    table.write_base([row | {"id": row["id"] * 3} for row in rows])
    instant, places = table.next_instant(), [n for n in range(4000) if n % 5]
    deletes = [(rows[n]["id"] * 3, 4 if n % 3 else 6) for n in places]
    header = tablemaker.positions_header(table.slice_instants["f1-0"], places) if by_position else None
    table.write_blocks(instant, tablemaker.delete_block(instant, deletes, header))
    got = scan(table, "--columns", "n", "--merger", merger, *LIMIT, *way)["n"].to_pylist()
    assert sorted(got) == [n for n in range(4000) if n % 5 == 0 or n % 3]


@pytest.mark.parametrize("merger", ["hash", "record_batch"])
def test_repeated_base_keys_and_many_versions_on_several_threads(tmp_path, merger):
    """Every version ties with or loses to some other, so the order of the logs and of the base rows decides."""
    chance, serials = random.Random(1), itertools.count()

    def some(count):
        return [
            {"id": f"{chance.randrange(30_000):0200}", "n": next(serials), "ts": chance.randrange(1, 3)}
            for _ in range(count)
        ]

    table = tablemaker.Table(tmp_path / "table", [("n", "long"), ("ts", "long")], "ts")
    table.write_base(some(30_000), use_dictionary=False, data_page_size=1 << 16)
    for _ in range(6):
        table.write_log(some(5000), [(row["id"], row["ts"]) for row in some(1000)])
    flags = ["--columns", "n,ts", "--merger", merger]
    expected = sorted(pairs(scan(table, *flags)))
    for way in (LIMIT, ["--threads", "4"], ["--threads", "4", "--set", "hudic.merge.min.passes=9"]):
        assert sorted(pairs(scan(table, *flags, *way, *ALWAYS))) == expected, way


def test_spilling_can_be_turned_off(small):
    assert not statistics("scan", small.path, *LIMIT, *NEVER)["bytes_spilled"]


def test_a_killed_scan_leaves_no_file(large, tmp_path):
    call = [HUDIC, "scan", large.path, "--format", "csv", *LIMIT]
    with subprocess.Popen(call, stdout=subprocess.PIPE, env={**os.environ, "TMPDIR": str(tmp_path)}) as child:
        child.stdout.read(1 << 17)  # rows come once the logs are spilled, and then the pipe holds the scan up
        held = [link for link in Path(f"/proc/{child.pid}/fd").iterdir() if link.readlink().parent == tmp_path]
        modes = {link.stat().st_mode & 0o777 for link in held}
        child.kill()
    assert modes == {0o600} and not list(tmp_path.iterdir())
