"""Rows that are not where their columns say: under another record key, in another folder, or in two file groups."""

import pyarrow as pa
import pyarrow.compute as pc
import pytest

import hudic
from harness import describe, scan
from indexmaker import Indexes, place
from tablemaker import Table, data_block, with_meta

DISTRUST = "--set=hudic.trust.keys=false"
KEYS = {"hoodie.table.keygenerator.type": "SIMPLE"}


def found(table, where, *flags):
    return sorted(scan(table, "--where", where, *flags)["id"].to_pylist())


def test_a_key_field_that_differs_from_the_record_key(tmp_path):
    table = Table(tmp_path, [], properties=KEYS)
    table.write_base([{"id": "a"}, {"id": "b"}])
    instant = table.next_instant()
    (row,) = table.stamp(instant, [{"id": "a"}])
    table.write_blocks(instant, data_block(instant, with_meta(table.schema), [row | {"id": "z"}]))
    assert found(table, "id > 'b'") == found(table, "_hoodie_record_key = 'a'") == ["z"]
    assert found(table, "id = 'z'") == []
    assert found(table, "id = 'z'", DISTRUST) == ["z"]
    assert found(table, "id = 'a'") == found(table, "id = 'a'", DISTRUST) == []


def test_a_partition_column_that_differs_from_the_folder(corpus_copy):
    table = corpus_copy("copy_on_write_v9")
    expected = found(table, "part = 'p1'")
    for commit in table.glob(".hoodie/timeline/*.commit"):
        commit.write_bytes(commit.read_bytes().replace(b"part=p1", b"part=p7"))
    (table / "part=p1").rename(table / "part=p7")
    listed = "--set=hoodie.metadata.enable=false"
    assert expected and found(table, "part = 'p1'", listed) == []
    assert found(table, "part = 'p1'", listed, DISTRUST) == expected
    assert describe("plan", table, "--where", "_hoodie_partition_path = 'part=p0'", DISTRUST)["partitions_pruned"] == 2


def test_a_key_in_two_file_groups(tmp_path):
    table = Table(tmp_path, [], version=6, properties=KEYS)
    for file_id in ("f1-0", "f2-0"):
        table.write_base([{"id": "a"}], file_id)
    Indexes(table).write("record_index", [place("a", "f2-0")])
    assert found(table, "_hoodie_record_key = 'a'") == ["a"]
    assert found(table, "_hoodie_record_key = 'a'", DISTRUST) == ["a", "a"]


@pytest.mark.parametrize("names_columns", [True, False])
@pytest.mark.parametrize("column", ["id", "_hoodie_record_key", "part", "_hoodie_partition_path"])
def test_a_filter_sees_what_a_rule_makes_of_keys_and_partitions(corpus, column, names_columns):
    @hudic.rule(columns=[column] if names_columns else None)
    def shout(earlier, later):
        return {column: pc.utf8_upper(later[column])}

    table = hudic.open(corpus("metadata_table_v9"), rule=shout)
    rows = table.scan(["b", column]).to_arrow()
    value = next(value for value in rows[column].to_pylist() if value.isupper())
    expected = rows.filter(pc.is_in(rows[column], pa.array([value]))).sort_by("b")
    query = table.scan(["b", column], f"{column} = '{value}'")
    assert query.to_arrow().sort_by("b") == expected
    assert sum(part.count() for part in query.split(2)) == expected.num_rows


def test_a_rule_of_other_columns_keeps_lookups_and_pruning(corpus):
    table = hudic.open(corpus("metadata_table_v9"), options={"hudic.merge.columns": "b:sum"})
    plan = table.scan(where="part = 'p1' and id = 'k004'").explain()
    assert (plan["partitions_pruned"], plan["key_lookup"]) == (2, True)
