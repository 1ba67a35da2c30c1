"""What was written against a release, or stored by it, keeps working. docs/compatibility.md says how to add to this."""

import json
import subprocess
from pathlib import Path

import pyarrow as pa
import pytest

import conform
import hudic
import metadata_table
import upkeep
import writing
from compatibility import interface, store, written
from compatibility.interface import TRIPS, call
from harness import BUILD, ROOT, answer, assert_same_rows, describe, output, scan

KEPT = Path(__file__).parent
FIRST = KEPT / "0.1"
# A program that is not built again, and one that is.
HEADERS = {"old headers": FIRST / "include", "new headers": ROOT / "include"}
COMPILE = ["cc", "-std=gnu11", "-Werror=implicit-function-declaration", "-Werror=incompatible-pointer-types"]


def stored(pattern):
    files = sorted(KEPT.glob(f"*/stored/*/{pattern}"))
    assert files, pattern
    return pytest.mark.parametrize("file", files, ids=lambda file: str(file.relative_to(KEPT)))


def test_the_interface_is_the_recorded_one():
    old, new = interface.recorded(), interface.offered()
    if old - new:
        pytest.fail("\n  ".join(["Programs rely on these, which no longer hold:", *sorted(old - new)]), pytrace=False)
    if new - old:
        advice = "These are new. If they are meant to stay for ever, run `make record-interface`:"
        pytest.fail("\n  ".join([advice, *sorted(new - old)]), pytrace=False)


def test_python_knows_the_names_that_the_stores_ask_for():
    assert interface.storage_settings() == hudic._storage_options.NAMES


def test_the_old_headers_are_among_the_recorded_facts():
    include = HEADERS["old headers"]
    assert {*interface.header_facts(include)} <= interface.recorded()


def build_client(include, folder):
    call(
        *COMPILE,
        "-I",
        include,
        FIRST / "client.c",
        f"-L{BUILD}",
        f"-Wl,-rpath,{BUILD}",
        "-lhudic",
        "-o",
        folder / "client",
    )
    return folder / "client"


@pytest.fixture(scope="module")
def old_client(tmp_path_factory):
    return build_client(HEADERS["old headers"], tmp_path_factory.mktemp("client"))


@pytest.mark.parametrize("headers", HEADERS)
def test_an_old_client_works(tmp_path, headers):
    client = build_client(HEADERS[headers], tmp_path)
    assert call(client, "tour", TRIPS, cwd=tmp_path) == (FIRST / "client.txt").read_text()


def test_the_old_client_calls_every_old_function(old_client):
    called = call("nm", "--dynamic", "--undefined-only", "--format=just-symbols", old_client).split()
    assert interface.functions(HEADERS["old headers"]).keys() - called == {"hudic_plugin_init"}


@pytest.mark.parametrize("headers", HEADERS)
def test_an_old_plugin_works(corpus, tmp_path, headers):
    call(*COMPILE, "-shared", "-fPIC", "-I", HEADERS[headers], FIRST / "plugin.c", "-o", tmp_path / "plugin.so")
    plugin = ["--plugin", tmp_path / "plugin.so"]
    rule = ["--rule", "frozen", "--set", "hudic.plugin.frozen.separator=+", "--columns", "id,status,tips"]
    table = corpus("history_event_v9")
    for merger in ("frozen", "frozen_index"):
        output("check-merger", *plugin, merger)
        assert_same_rows(scan(table, *plugin, "--merger", merger), answer(table))
        assert sorted(output("scan", TRIPS, *plugin, "--merger", merger, *rule).splitlines()[1:]) == [
            "t1,requested+done+riding,4",
            "t2,requested+riding,2",
            "t3,requested,0",
            "t4,requested+done,6",
            "t6,requested,0",
        ]


@pytest.fixture
def table(corpus, file, monkeypatch):
    """The table that `file` was stored of, which is `table` in the current folder."""
    path = corpus(file.parent.name)
    monkeypatch.chdir(path.parent)
    return path


def assert_sparks_rows(got, table, name):
    (case,) = (
        case for case in conform.table_cases(table.parent, ["core", "rules", "query"]) if case.name.endswith(f"/{name}")
    )
    assert case.expected.num_rows
    assert_same_rows(got, case.expected, case.ignore)


def read_plan(client, file):
    done = subprocess.run([client, "read", file], capture_output=True, timeout=120)
    assert done.returncode == 0, done.stderr
    return pa.ipc.open_stream(done.stdout).read_all()


@stored("*.plan")
def test_a_stored_plan_gives_sparks_rows(old_client, table, file):
    assert_sparks_rows(read_plan(old_client, file), table, file.stem)


@stored("*.0.slice")
def test_stored_slices_add_up_to_sparks_rows(old_client, table, file):
    parts = [read_plan(old_client, part) for part in file.parent.glob("*.slice")]
    assert len(parts) > 1
    assert_sparks_rows(pa.concat_tables(parts), table, "snapshot")


@stored("*.pickle")
def test_a_pickled_scan_gives_sparks_rows(table, file):
    with file.open("rb") as pickled:
        assert_sparks_rows(store.Unpickler(pickled).load().to_arrow(), table, file.stem)


@stored("*.checkpoint")
def test_a_stored_checkpoint_gives_the_same_changes(table, file):
    expected = file.with_suffix(".jsonl").read_text().splitlines()
    assert expected and store.changes_since(file) == expected


@pytest.fixture
def sample(file, tmp_path):
    """A copy of a table that a release wrote, as a model of its rows, and what else was recorded of it."""
    folder = conform.unpack(file, tmp_path)
    facts = json.loads((folder / "facts.json").read_text())
    return written.Model(folder / "table", facts["snapshots"][max(facts["snapshots"])], facts["sums"]), facts


def assert_whole(model):
    assert writing.content(model.table) == model.content()
    metadata_table.check(model.table, [])
    output("verify", model.table)


@stored("*.zip")
def test_a_stored_table_opens_whole(sample):
    model, facts = sample
    assert_whole(model)
    for instant, rows in facts["snapshots"].items():
        assert writing.content(model.table, "--as-of", instant) == list(map(tuple, rows))
    assert facts["changes"] and written.changes(model.table.parent) == facts["changes"]
    assert describe("health", model.table)["policy"].items() >= facts["policy"].items()
    assert [each["time"] for each in describe("timeline", model.table, "--archived")["instants"]] == facts["history"]


@stored("*.zip")
def test_a_stored_table_takes_writes_and_keeps_its_policy(sample):
    model, _ = sample
    assert writing.write(model.table, writing.rows(("k0", 99, 0, "p0")), *written.WRITE_ID)["files_written"] == 0
    files, instants = upkeep.data_files(model.table), upkeep.writes(model.table)
    model.delete(3)
    for ts in range(10, 14):
        model.upsert(ts, [0, 1, ts])
    assert_whole(model)
    # No option asked for a service. Under the default policy, none would be due yet.
    assert files.keys() - upkeep.data_files(model.table).keys(), "it was not cleaned"
    assert instants[0] not in upkeep.writes(model.table), "it was not archived"
    assert all(group["logs"] < 4 for group in writing.groups(model.table)), "it was not compacted"
