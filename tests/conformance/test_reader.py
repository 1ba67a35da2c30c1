"""The file-group reader: which blocks count, row positions, memory limits and large values."""

import json
import struct
import subprocess
import time

import pyarrow as pa
import pyarrow.compute as pc
import pytest

import tablemaker as make
from harness import HUDIC, answer, assert_same_rows, describe, failure, scan, statistics

MERGERS = ["hash", "record_batch"]


def notes(table, *flags):
    rows = scan(table, *flags).to_pylist()
    assert len({row["id"] for row in rows}) == len(rows)
    return {row["id"]: row["note"] for row in rows}


def note_block(table, instant, header=None, **values):
    rows = table.stamp(instant, [{"id": key, "note": note} for key, note in values.items()])
    return make.data_block(instant, make.with_meta(table.schema), rows, header)


@pytest.fixture
def small(tmp_path):
    table = make.Table(tmp_path, [("note", "string")], version=6)
    table.write_base([{"id": key, "note": "base"} for key in "abc"])
    return table


def test_a_rollback_cancels_only_the_earlier_blocks_of_its_instant(small):
    retried = small.next_instant()
    blocks = note_block(small, retried, a="failed") + make.rollback_block(small.next_instant(), retried)
    small.write_blocks(retried, blocks + note_block(small, retried, b="retried"))
    assert notes(small) == {"a": "base", "b": "retried", "c": "base"}


def test_a_compacted_block_applies_at_the_place_of_the_last_that_it_replaces(small):
    first, second, later, compacted, again, orphan = (small.next_instant() for _ in range(6))
    small.write_blocks(first, note_block(small, first, a="first", c="replaced"))
    small.write_blocks(second, note_block(small, second, b="second"))
    small.write_blocks(later, note_block(small, later, a="later"))
    small.write_blocks(compacted, note_block(small, compacted, {make.COMPACTED: f"{first},{second}"}, a="1", b="1"))
    assert notes(small) == {"a": "later", "b": "1", "c": "base"}
    small.write_blocks(again, note_block(small, again, {make.COMPACTED: compacted}, a="2", b="2"))
    small.write_blocks(orphan, note_block(small, orphan, {make.COMPACTED: "19990101000000000"}, c="orphan"))
    assert notes(small) == {"a": "later", "b": "2", "c": "base"}


@pytest.mark.parametrize("merger", MERGERS)
@pytest.mark.parametrize(("positions", "fault"), [([0, 3], "changes row 3 of"), ([0], "1 row positions for 2 records")])
def test_positions_that_do_not_fit_are_refused(small, merger, positions, fault):
    instant = small.next_instant()
    header = make.positions_header(small.slice_instants["f1-0"], positions)
    log = small.write_blocks(instant, note_block(small, instant, header, a="new", b="new"))
    message = failure("scan", small, "--merger", merger)
    assert fault in message and log.name in message
    by_key = notes(small, "--merger", merger, "--set", "hoodie.merge.use.record.positions=false")
    assert by_key == {"a": "new", "b": "new", "c": "base"}


def test_a_committed_block_whose_frame_is_damaged_is_refused(tmp_path):
    table = make.Table(tmp_path, [("note", "string")])
    table.write_base([{"id": "a", "note": "base"}])
    log = table.write_log(rows=[{"id": "a", "note": "new"}])
    log.write_bytes(log.read_bytes()[:-1] + b"\xff")
    assert log.name in failure("scan", table)
    assert notes(table, "--set", "hudic.verify.files=false") == {"a": "base"}
    assert statistics("scan", table, "--set", "hudic.verify.files=false")["corrupt_stretches"] == 1


def test_the_torn_log_of_a_failed_task_is_passed_over(small):
    instant = small.next_instant()
    whole = note_block(small, instant, a="new")
    logs = [small.write_blocks(instant, data) for data in (whole[:-20], whole)]
    small.commit(instant, logs)
    commit = small.timeline / f"{instant}.deltacommit"
    commit.write_text(commit.read_text().replace('"numWrites": 1', '"numWrites": 0', 1))
    assert notes(small) == {"a": "new", "b": "base", "c": "base"}


@pytest.mark.parametrize(("name", "how"), [("ordering_int_v9", "by position"), ("history_event_v6", "by key")])
def test_the_plan_tells_how_a_slice_is_merged(corpus, name, how):
    plan = describe("plan", corpus(name))
    assert plan["merger"] == "hash"
    assert [entry["merged"] for entry in plan["slices"]] == [how]


@pytest.mark.parametrize("merger", MERGERS)
@pytest.mark.parametrize("name", ["history_event_v9", "history_event_v6", "merge_into_event_v9", "payload_partial_v8"])
def test_passes_give_the_same_rows_and_are_counted(corpus, name, merger):
    flags = [
        "--merger",
        merger,
        "--set",
        "hudic.merge.min.passes=3",
        "--set",
        "hudic.merge.max.passes=4096",
        "--threads",
        "3",
    ]
    assert_same_rows(scan(corpus(name), *flags), answer(corpus(name)))
    assert statistics("scan", corpus(name), *flags)["merge_passes"] == 3


@pytest.mark.parametrize("flags", [[], ["--where", "fare > 1", "--count"]])
def test_a_type_that_cannot_be_promoted_names_its_column(tmp_path, flags):
    table = make.Table(tmp_path, [("fare", "long")])
    base = table.write_base([{"id": "a", "fare": 1.5}])
    message = failure("scan", table, *flags)
    assert base.name in message and "column fare: it is stored as" in message


ROWS = 60_000


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    """One slice, merged by key. Two rows in three are updated, and one in ten is deleted."""
    table = make.Table(tmp_path_factory.mktemp("large"), [("ts", "long"), ("note", "string")], ordering="ts")
    keys = [f"{n:0100}" for n in range(ROWS)]
    table.write_base(pa.table({"id": keys, "ts": [1] * ROWS, "note": ["base"] * ROWS}), data_page_size=65536,
                     use_dictionary=False)  # fmt: skip
    for start in (0, 1):
        table.write_log(rows=[{"id": key, "ts": 2, "note": "new"} for key in keys[start::3]])
    table.write_log(deletes=[(key, 3) for key in keys[::10]])
    return table, {key: "base" if n % 3 == 2 else "new" for n, key in enumerate(keys) if n % 10}


@pytest.mark.parametrize("merger", MERGERS)
def test_a_memory_limit_holds_by_taking_more_passes(large, merger):
    table, expected = large
    flags = ["--merger", merger, "--memory-limit", "10M", "--threads", "4"]
    assert notes(table, *flags) == expected
    report = statistics("scan", table, *flags)
    assert report["merge_passes"] > 1
    assert report["peak_memory"] <= 10 << 20
    assert report["log_records"] == ROWS // 3 * 2 + ROWS // 10  # though passes were restarted


def write_torn_log(table, file_id="f1-0"):
    log = table.write_log(rows=[{"id": "a", "note": "new"}], file_id=file_id)
    log.write_bytes(log.read_bytes() + log.read_bytes()[:-20])


def test_a_slice_that_is_opened_again_is_counted_once(tmp_path):
    """No two of the footers fit in the share of open slices, so the scheduler closes one and comes back to it."""
    table = make.Table(tmp_path, [("note", "string")])
    rows = [{"id": "a", "note": "base"}] * 3000
    first = table.write_base(rows, row_group_size=1, write_statistics=["note"], compression="none")
    for number in range(2, 7):
        table.write_base(rows[:1], f"f{number}-0").write_bytes(first.read_bytes())
    for number in range(1, 4):
        write_torn_log(table, f"f{number}-0")
    flags = ["--where=note = 'new'", "--threads=2", "--memory-limit=24M", "--set=hudic.verify.files=false"]
    report = statistics("scan", table, *flags)
    expected = {"corrupt_stretches": 3, "base_rows_pruned": 6 * 3000, "slices_pruned": 3, "log_records": 3}
    assert {name: report[name] for name in expected} == expected


def test_the_passes_of_a_change_feed_count_a_torn_block_once(tmp_path):
    table = make.Table(tmp_path, [("note", "string")])
    table.write_base([{"id": key, "note": "base"} for key in "abc"])
    write_torn_log(table)
    flags = ["--since", table.slice_instants["f1-0"], "--set=hudic.merge.min.passes=3"]
    assert statistics("changes", table, *flags)["corrupt_stretches"] == 1


def test_a_limit_that_cannot_hold_says_what_is_needed(large):
    message = failure("scan", large[0], "--memory-limit", "100K")
    assert "needs at least" in message and "--memory-limit" in message


def test_a_slow_consumer_makes_nothing_pile_up(tmp_path):
    table = make.Table(tmp_path, [("note", "string")])
    table.write_base(pa.table({"id": [str(n) for n in range(100_000)], "note": ["x" * 2000] * 100_000}))
    call = [HUDIC, "scan", table, "--format", "arrow", "--threads", "2", "--stats", "--json"]
    with subprocess.Popen(call, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        time.sleep(1)
        assert sum(batch.num_rows for batch in pa.ipc.open_stream(process.stdout)) == 100_000
        assert json.loads(process.stderr.read())["peak_memory"] < 40 << 20  # of 200 MB


def test_batches_are_cut_when_a_dictionary_hides_their_size(tmp_path):
    table = make.Table(tmp_path, [("note", "string")])
    note = pa.DictionaryArray.from_arrays([0] * 1000, ["x" * 100_000])
    rows = pa.table({"id": [str(n) for n in range(1000)], "note": note})
    table.write_base(rows, write_statistics=False, store_schema=False)
    got = scan(table, "--columns", "note", "--memory-limit", "32M")
    assert pc.sum(pc.binary_length(got["note"])).as_py() == 100_000_000


@pytest.mark.parametrize("merger", MERGERS)
def test_an_ordering_field_of_single_precision(tmp_path, merger):
    table = make.Table(tmp_path, [("ts", "float"), ("note", "string")], ordering="ts")
    rising = [-float("inf"), -1.5, -1e-40, 0.0, 1e-40, 2.0, float("inf"), float("nan")]
    pairs = {f"{i} {j}": (old, new) for i, old in enumerate(rising) for j, new in enumerate(rising)}
    old = pa.array([old for old, _ in pairs.values()], pa.float32())
    table.write_base(pa.table({"id": list(pairs), "ts": old, "note": ["old"] * len(pairs)}))
    table.write_log([{"id": key, "ts": new, "note": "new"} for key, (_, new) in pairs.items()])
    assert notes(table, "--merger", merger) == {key: "new" if key[2] >= key[0] else "old" for key in pairs}


@pytest.mark.parametrize(("footer", "fault"), [((1, 7, 2), None), ((1, 7, 1), "shorter"), ((1, 7, 3), "longer")])
def test_a_block_with_a_footer(small, footer, fault):
    instant = small.next_instant()
    body = note_block(small, instant, a="new")[14:-12] + struct.pack(">iii", *footer) + b"xy"
    small.write_blocks(instant, b"#HUDI#" + struct.pack(">q", len(body) + 8) + body + struct.pack(">q", len(body) + 14))
    if fault:
        assert f"its parts are {fault} than the block" in failure("scan", small)
    else:
        assert notes(small)["a"] == "new"


def test_inspect_counts_deletes_and_finds_a_torn_block(small):
    instant = small.next_instant()
    deletes = make.delete_block(instant, [("a", None), ("b", 5)])
    log = describe("inspect", small.write_blocks(instant, deletes + deletes[:-3]))
    assert ([block["records"] for block in log["blocks"]], log["first_corrupt_offset"]) == ([2], len(deletes))
