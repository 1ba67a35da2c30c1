"""What a scan fetches, in counts of requests and bytes."""

import functools
import io
import itertools
import json
import re
import signal
import subprocess
import threading

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

import harness
from stores.tables import BLOOM_SIZE, make_table

URL = "s3://lake/made"
LARGE, MERGED, SMALL = (2, 400_000), (3, 100_000, 30_000), (100, 100, 10)
# Without a limit, the large files' columns are held whole. Under this one, they stream.
STREAMING = "--memory-limit=96MB"
made = functools.cache(make_table)


@pytest.fixture
def serve(mock, setenv):
    """Puts a table in the store, and returns its rows."""

    def put(*shape, **settings):
        mock.objects, rows = made(*shape, **settings)
        return rows

    setenv(AWS_SKIP_SIGNATURE="true")
    return put


def fetched(mock, kind):
    """The ranges that were asked for, by object, of those with `kind` in their name."""
    ranges = {key: [] for key in mock.objects if kind in key}
    for request in mock.reads:
        if kind in request.path:
            first, last = map(int, re.findall(r"\d+", request.headers["range"]))
            ranges[request.path.removeprefix("/lake/")].append(range(first, last + 1))
    return ranges


def chunks(content):
    footer = pq.read_metadata(io.BytesIO(content))
    return [footer.row_group(g).column(c) for g in range(footer.num_row_groups) for c in range(footer.num_columns)]


def column_bytes(mock, names=None):
    files = [content for key, content in mock.objects.items() if key.endswith(".parquet")]
    wanted = [chunk for file in files for chunk in chunks(file) if not names or chunk.path_in_schema in names]
    return sum(chunk.total_compressed_size for chunk in wanted)


def page_bytes_fetched(mock):
    total = 0
    for key, ranges in fetched(mock, ".parquet").items():
        end = 4 + sum(chunk.total_compressed_size for chunk in chunks(mock.objects[key]))
        total += sum(len(range(part.start, min(part.stop, end))) for part in ranges)
    return total


def scan(expected, *flags):
    """Checks the rows, and returns the statistics."""
    done = harness.run("scan", URL, "--format=arrow", "--stats", "--json", *flags)
    rows = pa.ipc.open_stream(done.stdout).read_all().select(expected.column_names)
    assert rows.cast(expected.schema).sort_by("n").equals(expected.sort_by("n"))
    return json.loads(done.stderr)


@pytest.mark.parametrize(
    ("page_index", "flags"),
    [
        (True, ["--threads=1"]),
        (True, ["--threads=4"]),
        (False, ["--threads=4"]),
        (True, ["--threads=1", STREAMING]),
        (True, ["--threads=4", STREAMING]),
        (False, ["--threads=1", STREAMING]),
    ],
)
def test_two_columns_cost_their_own_bytes(mock, serve, page_index, flags):
    rows = serve(*LARGE, page_index=page_index)
    scan(rows.select(["n", "c"]), "--columns=n,c", *flags)
    assert 1 <= page_bytes_fetched(mock) / column_bytes(mock, ["n", "c"]) <= 1.2
    assert len(mock.reads) <= (100 if STREAMING in flags else 20)


def test_a_count_fetches_footers_without_their_bloom_filters(mock, serve):
    rows = serve(*LARGE)
    assert int(harness.output("scan", URL, "--count")) == len(rows)
    for ranges in fetched(mock, ".parquet").values():
        assert len(ranges) <= 2 and sum(map(len, ranges)) < BLOOM_SIZE / 4


@pytest.mark.parametrize("flags", [[], [STREAMING]])
def test_rows_that_statistics_rule_out_are_not_fetched(mock, serve, flags):
    rows = serve(*LARGE)
    scan(
        rows.filter((pc.field("n") >= 220_000) & (pc.field("n") < 300_000)),
        "--where=n between 220000 and 299999",
        *flags,
    )
    assert page_bytes_fetched(mock) <= 0.15 * column_bytes(mock)
    assert len(mock.reads) <= 150


@pytest.mark.parametrize("flags", [[], ["--threads=1"], ["--threads=8"], ["--set=hudic.merge.min.passes=3"]])
def test_a_merge_fetches_each_log_byte_once(mock, serve, flags):
    scan(serve(*MERGED), *flags)
    for key, ranges in fetched(mock, ".log.").items():
        assert ranges == [range(len(mock.objects[key]))]
    assert page_bytes_fetched(mock) <= 1.05 * column_bytes(mock)


@pytest.mark.parametrize("flag", ["--threads=1", "--threads=4", "--set=hudic.merge.min.passes=2"])
def test_a_base_file_that_is_too_large_to_hold_is_fetched_in_large_requests(mock, serve, flag):
    scan(serve(*MERGED), STREAMING, flag)
    for key, ranges in fetched(mock, ".log.").items():
        assert sum(map(len, ranges)) == len(mock.objects[key])
    size = column_bytes(mock) / MERGED[0]
    for ranges in fetched(mock, ".parquet").values():
        assert 0.9 * size < sum(len(part) for part in ranges if len(part) > 500_000) <= size


def test_other_columns_of_a_large_file_are_fetched_only_where_a_row_passes(mock, serve):
    serve(*LARGE)
    assert harness.output("scan", URL, "--where=a = 2305843009213693952", "--format=jsonl", "--threads=2") == ""
    assert page_bytes_fetched(mock) <= 1.1 * column_bytes(mock, ["a"])


@pytest.mark.parametrize("command", [["scan", "--format=null"], ["scan", "--count", "--where=a > 0"], ["plan"]])
def test_a_small_slice_takes_three_requests(mock, serve, command):
    serve(*SMALL)
    harness.run(*command, URL)
    assert {len(ranges) for ranges in fetched(mock, ".log.").values()} == {1}
    for ranges in fetched(mock, ".parquet").values():
        assert len(ranges) == 2 and sum(map(len, ranges)) < BLOOM_SIZE / 8


class Crowd:
    """A gate that holds the requests for data files back until `size` are there, and notes the most."""

    def __init__(self, size):
        self.size, self.present, self.most = size, 0, 0
        self.lock, self.is_there, self.may_pass = threading.Lock(), threading.Event(), threading.Event()

    def __call__(self, request):
        if not re.search(r"f\d{4}_", request.path):
            return
        with self.lock:
            self.present += 1
            self.most = max(self.most, self.present)
            if self.present == self.size:
                self.is_there.set()
        self.may_pass.wait(60)
        with self.lock:
            self.present -= 1


@pytest.mark.parametrize("requests", [4, 64])
def test_small_slices_fill_the_requests_in_flight(mock, serve, requests):
    rows = serve(*SMALL)
    mock.gate = crowd = Crowd(requests)
    crowd.may_pass = crowd.is_there
    scan(rows, "--threads=2", f"--set=hudic.storage.requests={requests}")
    assert crowd.most == requests


@pytest.mark.parametrize(("shape", "megabytes"), [(LARGE, 32), (MERGED, 12), (MERGED, 48), (SMALL, 4)])
def test_a_memory_limit_holds(mock, serve, shape, megabytes):
    statistics = scan(serve(*shape), f"--memory-limit={megabytes << 20}", "--threads=4")
    assert statistics["peak_memory"] <= megabytes << 20
    stored = sum(map(len, mock.objects.values()))
    assert statistics["bytes_read"] <= 2 * stored
    assert len(mock.reads) <= 10 + 3 * shape[0] + stored / 25_000


def test_without_a_limit_a_scan_holds_only_what_keeps_it_busy(mock, serve):
    serve(1, 200_000)
    (name,) = (key for key in mock.objects if key.endswith(".parquet"))
    mock.objects = mock.objects | {name.replace("f0000", f"f{number:04}"): mock.objects[name] for number in range(16)}
    assert column_bytes(mock) > 160 << 20
    statistics = json.loads(harness.run("scan", URL, "--format=null", "--stats", "--json", "--threads=2").stderr)
    assert statistics["rows"] == 16 * 200_000 and statistics["peak_memory"] < 80 << 20
    assert page_bytes_fetched(mock) <= 1.1 * column_bytes(mock)


@pytest.mark.parametrize("shape", [LARGE, SMALL])
def test_a_scan_that_ends_early_fetches_little(mock, serve, shape):
    serve(*shape)
    assert len(harness.scan(URL, "--limit=10", "--threads=2")) == 10
    assert page_bytes_fetched(mock) <= 0.1 * column_bytes(mock)


def test_an_interrupt_does_not_wait_for_the_store(mock, serve):
    serve(*SMALL)
    mock.gate = crowd = Crowd(64)
    with subprocess.Popen([harness.HUDIC, "scan", URL, "--format=null"], stderr=subprocess.DEVNULL) as process:
        try:
            assert crowd.is_there.wait(60)
            process.send_signal(signal.SIGINT)
            assert process.wait(30) in (128 + signal.SIGINT, -signal.SIGINT)
        finally:
            crowd.may_pass.set()


def test_a_slice_that_fails_ahead_of_its_turn_fails_the_scan(mock, serve):
    serve(*SMALL)
    mock.gate = lambda request: (403, "", {}) if "/.f0070_" in request.path else None
    message = harness.failure("scan", URL, "--format=null")
    assert "access denied" in message and ".f0070_" in message


def test_an_object_that_is_replaced_while_it_is_read(mock, serve):
    def tag(request):
        if not request.path.endswith(".parquet"):
            return None
        status, content, headers = mock.read(request.path.removeprefix("/lake/"), request)
        return status, content, headers | {"ETag": f'"{next(versions)}"'}

    mock.gate, versions = tag, itertools.repeat(1)
    scan(serve(*SMALL))
    versions = itertools.count()
    message = harness.failure("scan", URL, "--format=null")
    assert "replaced while" in message and ".parquet" in message


@pytest.mark.parametrize("name", ["history_event_v9", "history_parquet_blocks_v9", "incremental_v6"])
def test_changes_are_those_of_the_local_table(mock, setenv, corpus, name):
    table = corpus(name)
    mock.objects = {f"made/{path.relative_to(table)}": path.read_bytes() for path in table.rglob("*") if path.is_file()}
    setenv(AWS_SKIP_SIGNATURE="true")
    harness.assert_same_rows(*(harness.read("changes", place, "--since=earliest") for place in (URL, table)))
    writes = [row for row in harness.describe("timeline", table)["instants"] if row["operation"]]
    since = ["--since", writes[-3]["time"], "--before"]  # both snapshots then read the same files
    remote, local = (harness.read("changes", place, *since) for place in (URL, table))
    assert len(local)
    harness.assert_same_rows(remote, local)
