"""What a memory limit covers, and that a larger one never fails where a smaller one works."""

import io
import json
import os
import random
import resource
import shutil
import uuid
from functools import partial

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import tablemaker as tm
from harness import describe, failure, output, run, scan, statistics
from tablemaker import Table, with_meta

MIB = 1 << 20


def wide_blocks(folder, groups=1, count=600, kind=tm.AVRO):
    """Each file group has one log, of `count` blocks with one row of 300 columns."""
    table = Table(folder, [(f"c{i}", ["null", "long"]) for i in range(300)], version=6)
    schema = with_meta(table.schema)
    for group in range(groups):
        instant = table.next_instant()
        rows = table.stamp(instant, [{"id": "KEY--"} | {f"c{i}": i for i in range(300)}])
        block = tm.data_block(instant, schema, rows)
        if kind == tm.PARQUET:
            pq.write_table(pa.Table.from_pylist(rows), content := io.BytesIO(), compression="none", store_schema=False)
            block = tm.block(kind, {tm.INSTANT: instant, tm.SCHEMA: json.dumps(schema)}, content.getvalue())
        table.write_blocks(instant, b"".join(block.replace(b"KEY--", b"%05d" % i) for i in range(count)), f"f{group}-0")
    return table, groups * count


def large_footers(folder):
    """Each open slice holds megabytes of footers."""
    return wide_blocks(folder, groups=3, count=90, kind=tm.PARQUET)


def large_records(folder):
    """A thread holds a record several times over, and nothing tells its size beforehand."""
    table = Table(folder, [("text", "string")])
    for group in range(4):
        rows = [{"id": f"k{i}", "text": "x" * (7 * MIB if i == 50 else 9)} for i in range(100)]
        table.write_log(rows, file_id=f"f{group}-0")
    return table, 400


def large_pages(folder):
    table = Table(folder, [("text", "string")])
    rows = pa.table({"id": [f"k{i}" for i in range(3000)], "text": ["x" * 4000] * 3000})
    for group in range(3):
        options = {"use_dictionary": False, "data_page_size": 8 * MIB, "compression": "zstd"}
        table.write_base(rows, f"f{group}-0", **options)
        table.write_log([{"id": "k1", "text": "new"}], file_id=f"f{group}-0")
    return table, 9000


@pytest.mark.parametrize("make", [wide_blocks, large_footers, large_records, large_pages])
def test_a_larger_limit_works_too(tmp_path, make):
    table, rows = make(tmp_path)
    has_worked = False
    for limit in (2, 4, 8, 12, 16, 20, 24, 28, 32, 36, 40, 48, 60):
        flags = ["--threads", 4, "--memory-limit", f"{limit}M", "--format", "null", "--stats", "--json"]
        done = run("scan", table, *flags, status=None)
        if done.returncode:
            assert not has_worked and b"the limit is" in done.stderr, (limit, done.stderr)
            continue
        has_worked = True
        assert json.loads(done.stderr)["rows"] == rows
        assert json.loads(done.stderr)["peak_memory"] <= limit * MIB
    assert has_worked


def test_a_larger_limit_works_for_a_lookup_too(tmp_path):
    table, has_worked = large_records(tmp_path)[0], False
    for limit in (8, 16, 20, 24, 28, 32, 36, 40, 48, 60):
        done = run("get", table, "k50", "--threads", 4, "--memory-limit", f"{limit}M", "--format", "null", status=None)
        assert not done.returncode or (not has_worked and b"the limit is" in done.stderr), (limit, done.stderr)
        has_worked = not done.returncode
    assert has_worked


@pytest.fixture(scope="module")
def parquet_logs(tmp_path_factory):
    """A cursor on any of its files holds a page of 1 MiB for each of eight columns. Returns an early instant too."""
    chance, names = random.Random(1), [f"c{i}" for i in range(8)]
    notes = {name: pa.array([chance.randbytes(30).hex() for _ in range(30_000)]) for name in names}
    table = Table(tmp_path_factory.mktemp("parquet_logs"), [(name, "string") for name in names])
    for first in (0, 20_000, 50_000, 80_000):
        rows = pa.table({"id": [f"{n:032}" for n in range(first, first + 30_000)], **notes})
        (table.write_parquet_log if first else table.write_base)(rows, use_dictionary=False)
    return table.path, int(table.slice_instants["f1-0"]) + 1


@pytest.mark.parametrize("command", ["changes", "verify", "compact"])
def test_a_larger_limit_works_for_parquet_logs_too(parquet_logs, tmp_path, command):
    table, since = parquet_logs
    flags = {"changes": ["--since", since, "--format", "null"], "compact": ["--zone", "UTC"], "verify": []}[command]
    for limit in (22, 24, 26, 27, 30, 32, 40, 48, 56):
        path = shutil.copytree(table, tmp_path / "copy") if command == "compact" else table
        run(command, path, *flags, "--threads", 4, "--memory-limit", f"{limit}M")
        if command == "compact":
            assert output("scan", path, "--read-optimized", "--count").strip() == "110000"
            shutil.rmtree(path)


@pytest.mark.parametrize(("kind", "count", "bytes_a_column"), [(tm.AVRO, 400, 3), (tm.PARQUET, 40, 450)])
def test_blocks_share_their_schema(tmp_path, kind, count, bytes_a_column):
    few, many = (
        statistics("scan", wide_blocks(tmp_path / str(n), count=n, kind=kind)[0], "--threads", 1)["peak_memory"]
        for n in (count, 2 * count)
    )
    assert (many - few) / count / 300 < bytes_a_column


def test_blocks_of_other_schemas_share_nothing(tmp_path):
    table = Table(tmp_path, [("a", ["null", "long"]), ("b", ["null", "long"])], version=6)
    instant, blocks = table.next_instant(), b""
    for i, names in enumerate(["ab", "ba", "ab", "b", "ba", "a"] * 2):
        rows = table.stamp(instant, [{"id": f"k{i}"} | {name: ord(name) for name in names}])
        schema = with_meta(tm.record([("id", "string"), *((name, ["null", "long"]) for name in names)]))
        pq.write_table(pa.Table.from_pylist(rows), content := io.BytesIO())
        header = {tm.INSTANT: instant, tm.SCHEMA: json.dumps(schema)}
        blocks += tm.data_block(instant, schema, rows) if i < 6 else tm.block(tm.PARQUET, header, content.getvalue())
    table.write_blocks(instant, blocks)
    found = {row["id"]: (row["a"], row["b"]) for row in scan(table).to_pylist()}
    expected = [(97, 98), (97, 98), (97, 98), (None, 98), (97, 98), (97, None)] * 2
    assert found == {f"k{i}": values for i, values in enumerate(expected)}


def test_blocks_that_differ_in_a_label_share_nothing(tmp_path):
    table = Table(tmp_path, [("v", "string")], version=6)
    instant, blocks, value = table.next_instant(), b"", uuid.UUID(bytes=b"sixteen letters.")
    for key, kind in (("a", pa.binary(16)), ("b", pa.uuid()), ("c", pa.binary(16))):
        rows = pa.Table.from_pylist(table.stamp(instant, [{"id": key}]))
        pq.write_table(rows.append_column("v", pa.array([value.bytes], kind)), content := io.BytesIO())
        header = {tm.INSTANT: instant, tm.SCHEMA: json.dumps(with_meta(table.schema))}
        blocks += tm.block(tm.PARQUET, header, content.getvalue())
    table.write_blocks(instant, blocks)
    found = {row["id"]: row["v"] for row in scan(table).to_pylist()}
    assert found == {"a": "sixteen letters.", "b": str(value), "c": "sixteen letters."}


COMMITS, GROUPS = 400, 100


@pytest.fixture(scope="module")
def long_timeline(tmp_path_factory):
    """Every commit rewrites all file groups, and a clean has left the files of the last two."""
    table = Table(tmp_path_factory.mktemp("timeline"), [("n", "long")], version=6)
    table.schema["doc"] = "x" * 10000
    draw = random.Random(1)
    ids = [f"{uuid.UUID(int=draw.getrandbits(128))}-0" for _ in range(GROUPS)]
    instants = [table.next_instant() for _ in range(COMMITS)]
    for number, instant in enumerate(instants):
        stats = [
            {"path": f"{id}_0-0-0_{instant}.parquet", "numWrites": 1, "numUpdateWrites": 2, "fileSizeInBytes": 100}
            | {"prevCommit": instants[number - 1] if number else "null"}
            for id in ids
        ]
        for group, stat in enumerate(stats if number >= COMMITS - 2 else []):
            rows = table.stamp(instant, [{"id": f"k{group}", "n": number}])
            pq.write_table(pa.Table.from_pylist(rows), table.path / stat["path"])
        commit = {"partitionToWriteStats": {"": stats}, "extraMetadata": {"schema": json.dumps(table.schema)}}
        (table.timeline / f"{instant}.deltacommit").write_text(json.dumps(commit | {"operationType": "UPSERT"}))
    table.complete("clean", [("earliestCommitToRetain", "string")], {"earliestCommitToRetain": instants[-2]})
    return table, instants


def test_a_long_timeline_is_read_in_little_memory(long_timeline):
    table, instants = long_timeline
    assert scan(table, "--memory-limit", "3M")["n"].to_pylist() == [COMMITS - 1] * GROUPS
    assert scan(table, "--memory-limit", "3M", "--as-of", instants[-2])["n"].to_pylist() == [COMMITS - 2] * GROUPS
    assert output("changes", table, "--memory-limit", "3M", "--count") == f"{GROUPS}\n"
    assert output("changes", table, "--memory-limit", "3M", "--count", "--since", instants[-2]) == f"{GROUPS}\n"


@pytest.mark.parametrize("command", [["timeline"], ["timeline", "--commit", "20240101000000600"], ["plan"], ["verify"]])
def test_spilled_commits_say_the_same(long_timeline, command):
    call = [command[0], long_timeline[0], *command[1:]]
    assert describe(*call, "--set", "hoodie.read.scan.max.memory.size=4M") == describe(*call)


def test_a_missing_file_is_found_in_a_long_timeline(long_timeline, tmp_path):
    table, instants = long_timeline
    copy = shutil.copytree(table, tmp_path / "copy", copy_function=os.link)
    next(copy.glob(f"*_{instants[-1]}.parquet")).unlink()
    assert "is missing, though a commit records it" in failure("scan", copy, "--count", "--memory-limit", "3M")


def test_the_limit_covers_a_timeline_that_cannot_be_spilled(long_timeline, tmp_path):
    call, no_folder = ["scan", long_timeline[0], "--count"], os.environ | {"TMPDIR": str(tmp_path / "absent")}
    assert "the limit is 3145728" in failure(*call, "--memory-limit", "3M", env=no_folder)
    assert output(*call, "--memory-limit", "24M", env=no_folder) == f"{GROUPS}\n"


def test_commits_stay_in_memory_once_the_temporary_file_is_full(long_timeline):
    call = ["timeline", long_timeline[0], "--set", "hoodie.read.scan.max.memory.size=24M"]
    fill_early = partial(resource.setrlimit, resource.RLIMIT_FSIZE, (MIB, MIB))
    assert output(*call, preexec_fn=fill_early) == output("timeline", long_timeline[0])
