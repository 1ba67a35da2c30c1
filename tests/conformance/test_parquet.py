"""Plain Parquet files read as pyarrow reads them, and bad ones are refused."""

import base64
import decimal
import random
import struct

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import conform
import parquetmaker as pm
from harness import failure, scan
from parquetmaker import OPTIONAL, REPEATED, REQUIRED, build, group, ints, leaf, levels, nested_page, page, strings

SMALL_PAGES = {"data_page_size": 100, "write_batch_size": 30, "row_group_size": 700}


def assert_reads_as_pyarrow(path):
    got, expected = scan(path, "--threads", "1"), pq.read_table(path)
    assert got.column_names == expected.column_names
    for name, ours, theirs in zip(got.column_names, got.columns, expected.columns):
        assert conform.kind(ours.type) == conform.kind(theirs.type), name
        assert ours.equals(theirs.cast(ours.type)), f"{name}: {theirs.type}"


@pytest.fixture(scope="module")
def every_type():
    return pm.random_table(pm.FLAT_TYPES + pm.NESTED_TYPES, 2500, seed=1)


@pytest.mark.parametrize("version", ["1.0", "2.0"])
@pytest.mark.parametrize("codec", ["none", "snappy", "gzip", "brotli", "lz4", "zstd"])
def test_codecs(tmp_path, every_type, codec, version):
    options = {"compression": codec, "data_page_version": version, "write_page_checksum": version == "1.0"}
    assert_reads_as_pyarrow(pm.write(tmp_path / "a.parquet", every_type, **options))


@pytest.mark.parametrize(
    "options",
    [
        SMALL_PAGES,
        SMALL_PAGES | {"write_page_index": True},
        SMALL_PAGES | {"data_page_version": "2.0", "write_statistics": False},
        SMALL_PAGES | {"dictionary_pagesize_limit": 200},
        {"store_decimal_as_integer": True},
        {"use_deprecated_int96_timestamps": True},
        {"use_compliant_nested_type": False},
    ],
    ids=lambda options: list(options)[-1],
)
def test_layouts(tmp_path, every_type, options):
    assert_reads_as_pyarrow(pm.write(tmp_path / "a.parquet", every_type, **options))


@pytest.mark.parametrize("options", [{}, SMALL_PAGES | {"data_page_version": "2.0"}], ids=["large", "small"])
@pytest.mark.parametrize("encoding", pm.ENCODED_TYPES)
def test_encodings(tmp_path, encoding, options):
    table = pm.random_table(pm.ENCODED_TYPES[encoding], 2500, seed=2)
    assert_reads_as_pyarrow(pm.write(tmp_path / "a.parquet", table, encoding, **options))


@pytest.mark.parametrize("rows", [0, 1])
def test_few_rows(tmp_path, every_type, rows):
    assert_reads_as_pyarrow(pm.write(tmp_path / "a.parquet", every_type.slice(0, rows)))


def test_large_values(tmp_path):
    table = pa.table({"text": ["x" * 3_000_000, None, "y"], "items": [list(range(50_000)), [], None]})
    assert_reads_as_pyarrow(pm.write(tmp_path / "a.parquet", table, compression="brotli"))


@pytest.mark.parametrize(
    "options", [{}, {"write_page_index": True}, {"data_page_version": "2.0"}], ids=["walked", "indexed", "v2"]
)
def test_few_rows_of_large_pages(tmp_path, options):
    """Such pages are inflated only as far as the rows are guessed to lie, which uneven values make wrong."""
    draw, rows = random.Random(3), range(12_000)
    table = pa.table(
        {
            "n": rows,
            "even": [draw.randbytes(8).hex() for _ in rows],
            "long_first": [draw.randbytes(100 if n % 4000 < 500 else 1).hex() for n in rows],
            "nulls_last": [draw.random() if n % 4000 < 2500 else None for n in rows],
            "nested": [{"a": draw.random(), "b": [n] * (n % 3)} if n % 7 else None for n in rows],
        }
    )
    pages = {"data_page_size": 1, "write_batch_size": 4000, "write_page_checksum": True}
    path = tmp_path / "a.parquet"
    pq.write_table(table, path, compression="gzip", use_dictionary=False, **pages | options)
    edges = [[0], [499, 4000], [3499, 3999, 11_999], [10, 1010, 2010, 3010, 4010, 5010]]
    for wanted in edges + [sorted(draw.sample(rows, count)) for count in (1, 2, 3, 4, 6, 9)]:
        for batch in (500, 20_000):
            flags = ["--where", f"n in ({str(wanted)[1:-1]})", "--set", f"hoodie.read.stream.batch_size={batch}"]
            assert scan(path, *flags, "--threads", "1").to_pylist() == table.take(wanted).to_pylist(), wanted


def a_list(child):
    return group("a", OPTIONAL, child, converted=pm.LIST)


TWO_ITEMS = [nested_page([0, 1, 0, 0], [2, 2, 1, 0], 1, 2)]
AS_DECIMAL = {7: 0, 8: 38}
OLD_FORMS = {
    "two-level list": (a_list(leaf("array", REPEATED)), [TWO_ITEMS], [[1, 2], [], None]),
    "two-level list of one-member structs": (
        a_list(group("array", REPEATED, leaf("x"))),
        [TWO_ITEMS],
        [[{"x": 1}, {"x": 2}], [], None],
    ),
    "list of tuples": (a_list(group("a_tuple", REPEATED, leaf("x"))), [TWO_ITEMS], [[{"x": 1}, {"x": 2}], [], None]),
    "three-level list with other names": (a_list(group("bag", REPEATED, leaf("x"))), [TWO_ITEMS], [[1, 2], [], None]),
    "two-level list of lists": (
        a_list(group("array", REPEATED, leaf("array", REPEATED), converted=pm.LIST)),
        [[nested_page([0, 2, 1], [3, 3, 2], 1, 2)]],
        [[[1, 2], []]],
    ),
    "bare repeated group": (
        group("a", REPEATED, leaf("x")),
        [[nested_page([0, 1, 0], [1, 1, 0], 1, 2)]],
        [[{"x": 1}, {"x": 2}], []],
    ),
    "map without values": (
        group("a", OPTIONAL, group("key_value", REPEATED, leaf("key")), converted=pm.MAP),
        [TWO_ITEMS],
        [[1, 2], [], None],
    ),
    "map with the annotation of its pairs": (
        group("a", OPTIONAL, group("map", REPEATED, leaf("k"), leaf("v")), converted=pm.MAP_KEY_VALUE),
        [TWO_ITEMS, TWO_ITEMS],
        [[(1, 1), (2, 2)], [], None],
    ),
    "bit-packed levels": (
        leaf("a", OPTIONAL),
        [[page(3, bytes([0b1100_0000]) + ints(1, 2), level_encoding=4)]],
        [1, 2, None],
    ),
    "enum": (leaf("a", REQUIRED, pm.BYTE_ARRAY, pm.ENUM), [[page(1, strings(b"RED"))]], ["RED"]),
    "json": (leaf("a", REQUIRED, pm.BYTE_ARRAY, pm.JSON), [[page(1, strings(b"{}"))]], ["{}"]),
    "unknown annotation": (leaf("a", more={10: {99: {}}}), [[page(1, ints(7))]], [7]),
    "decimals of any length": (
        leaf("a", REQUIRED, pm.BYTE_ARRAY, pm.DECIMAL, AS_DECIMAL),
        [[page(3, strings(b"\x80", b"\x00\x80", b"\xff" * 19 + b"\xfe"))]],
        [decimal.Decimal(number) for number in (-128, 128, -2)],
    ),
}


@pytest.mark.parametrize("name", OLD_FORMS)
def test_forms_of_other_writers(tmp_path, name):
    column, chunks, rows = OLD_FORMS[name]
    (tmp_path / "a.parquet").write_bytes(build([column], chunks, len(rows)))
    assert scan(tmp_path / "a.parquet")["a"].to_pylist() == rows


def test_a_plain_footer_leaves_its_plain_columns_readable(tmp_path):
    encryption = pytest.importorskip("pyarrow.parquet.encryption")

    class Keys(encryption.KmsClient):
        def wrap_key(self, key, master):
            return base64.b64encode(key)

    settings = encryption.EncryptionConfiguration(
        footer_key="footer", column_keys={"key": ["hidden"]}, plaintext_footer=True, double_wrapping=False
    )
    factory = encryption.CryptoFactory(lambda _: Keys())
    properties = factory.file_encryption_properties(encryption.KmsConnectionConfig(), settings)
    path = tmp_path / "a.parquet"
    rows = pa.table({"hidden": range(50), "plain": range(50)})
    pq.write_table(rows, path, encryption_properties=properties, write_page_index=True, row_group_size=20)
    assert scan(path, "--columns", "plain", "--where", "plain > 47", "--threads", "1")["plain"].to_pylist() == [48, 49]
    for flags in ([], ["--columns", "plain", "--where", "hidden = 99"], ["--count", "--where", "hidden is null"]):
        message = failure("scan", path, *flags)
        assert "column hidden" in message and "encrypted columns are not supported" in message


def test_rows_across_pages(tmp_path):
    data, rows = pm.rows_across_pages()
    (tmp_path / "a.parquet").write_bytes(data)
    assert scan(tmp_path / "a.parquet")["a"].to_pylist() == rows


def one_page(*pages, column=None, rows=1, **more):
    return build([column or leaf("a")], [pages], rows, **more)


def nest(depth):
    return group("a", REQUIRED, nest(depth - 1)) if depth else leaf("a")


SOUND = one_page(page(1, ints(7)))
BAD_FILES = {
    "too short": b"PAR1",
    "does not end in PAR1": SOUND[:-1],
    "larger than the file": SOUND[:-8] + struct.pack("<I", 2**31) + b"PAR1",
    "encrypted": SOUND[:-4] + b"PARE",
    "encrypted Parquet": one_page(page(1, ints(7)), footer={4: [{1: [{8: {1: {}}}], 3: 1}]}),
    "more than 38 digits": one_page(column=leaf("a", REQUIRED, pm.BYTE_ARRAY, pm.DECIMAL, {7: 0, 8: 39})),
    "limit of 64 levels": one_page(page(1, ints(7)), column=nest(70)),
    "LZO": one_page(page(1, ints(7)), metadata=[{4: 3}]),
    "outside the file": one_page(page(1, ints(7)), metadata=[{7: 2**40}]),
    "differ in length": one_page(page(1, ints(7)), rows=2),
    "fewer rows": one_page(page(1, ints(7)), rows=2, metadata=[{5: 2}]),
    "more rows": one_page(page(2, ints(7, 8)), metadata=[{5: 1}]),
    "impossible sizes": one_page(page(1, ints(7), header={3: 2**30})),
    "does not hold 2000000000 bytes": one_page(page(1, ints(7), header={2: 2 * 10**9}), metadata=[{4: 2}]),
    "two sizes": one_page(page(1, ints(7), header={2: 5})),
    "checksum": one_page(page(1, ints(7), header=pm.checksum(ints(8)))),
    "ALP encoding": one_page(page(1, ints(7), encoding=10), column=leaf("a", REQUIRED, pm.FLOAT)),
    "encoding 77": one_page(page(1, ints(7), encoding=77)),
    "values are malformed": one_page(page(1, ints(99) + b"abc"), column=leaf("a", REQUIRED, pm.BYTE_ARRAY)),
    "levels are malformed": one_page(page(2, levels([1]) + ints(7, 8)), column=leaf("a", OPTIONAL), rows=2),
    "does not start with one": one_page(page(1, bytes([1, 2, 0]), encoding=8)),
    "dictionary is cut short": one_page(pm.dictionary_page(2**30, ints(7)), page(1, bytes([1, 2, 0]), encoding=8)),
    "outside its dictionary": one_page(pm.dictionary_page(1, ints(7)), page(1, bytes([1, 2, 1]), encoding=8)),
    "more than 128 bits": one_page(
        page(1, strings(b"\x01" * 17)), column=leaf("a", REQUIRED, pm.BYTE_ARRAY, pm.DECIMAL, AS_DECIMAL)
    ),
    "contradict": build(
        [group("a", REPEATED, leaf("x"), leaf("y"))],
        [[nested_page([0, 1], [1, 1], 1, 2)], [nested_page([0], [1], 1)]],
        1,
    ),
    "levels contradict": build(  # as many items in all, but in other rows
        [group("a", REPEATED, leaf("x"), leaf("y"))],
        [[nested_page([0, 1, 0], [1, 1, 1], 1, 2, 3)], [nested_page([0, 0, 1], [1, 1, 1], 1, 2, 3)]],
        2,
    ),
}


@pytest.mark.parametrize("message", BAD_FILES)
def test_bad_files(tmp_path, message):
    (tmp_path / "bad.parquet").write_bytes(BAD_FILES[message])
    printed = failure("scan", "bad.parquet", "--format", "null", cwd=tmp_path)
    assert message in printed.replace(str(tmp_path), "")
    assert "bad.parquet" in printed


@pytest.mark.parametrize("use_dictionary", [True, False])
@pytest.mark.parametrize("row", [0, 1500, 2998])
@pytest.mark.parametrize("halves", [(b"\xff", b"a"), (b"\xc3", b"\xa9")], ids=["bad byte", "split character"])
def test_text_that_is_not_utf8_is_refused_in_any_row(tmp_path, use_dictionary, row, halves):
    values = [b"v%d" % (i % 9) for i in range(3000)]
    values[row : row + 2] = halves
    table = pa.table({"n": range(3000), "s": pa.array(values).view(pa.string())})
    path = pm.write(tmp_path / "a.parquet", table, use_dictionary=use_dictionary, write_statistics=False)
    assert "not valid UTF-8" in failure("scan", path, "--format", "null")
    assert scan(path, "--where", f"n not in ({row}, {row + 1})").num_rows == 2998
