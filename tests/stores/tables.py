"""Merge-on-read tables of version 6, made in memory, with files larger than those of the corpus."""

import io
import json
import struct

import fastavro
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

BASE_INSTANT, LOG_INSTANT = "20240101000000000", "20240102000000000"
BLOOM_SIZE = 400_000
TEXTS = ["_hoodie_commit_time", "_hoodie_record_key"]
NUMBERS = ["n", "ts", "a", "b", "c", "d", "e", "f"]
FIELDS = [{"name": name, "type": "string" if name in TEXTS else "long"} for name in TEXTS + NUMBERS]
SCHEMA = {"type": "record", "name": "row", "fields": FIELDS}
PROPERTIES = """hoodie.table.name=made
hoodie.table.type=MERGE_ON_READ
hoodie.table.version=6
hoodie.timeline.layout.version=1
hoodie.table.recordkey.fields=n
hoodie.table.precombine.field=ts
"""


def make_rows(numbers, instant):
    """`n` is `numbers`, `ts` is the instant, and the other numbers do not compress."""
    count, random = len(numbers), np.random.default_rng(int(instant) + int(numbers[0]))
    known = [pa.repeat(instant, count), pa.array(numbers).cast(pa.string()), numbers, np.full(count, int(instant))]
    return pa.table(known + [random.integers(1 << 62, size=count) for _ in NUMBERS[2:]], TEXTS + NUMBERS)


def parquet_file(rows, **settings):
    file = io.BytesIO()
    with pq.ParquetWriter(file, rows.schema, use_dictionary=TEXTS[:1], data_page_size=50_000, **settings) as writer:
        writer.write_table(rows, row_group_size=250_000)
        writer.add_key_value_metadata({"org.apache.hudi.bloomfilter": "A" * BLOOM_SIZE})
    return file.getvalue()


def log_file(rows):
    def sized(content):
        return struct.pack(">i", len(content)) + content

    def encoded(row):
        datum = io.BytesIO()
        fastavro.schemaless_writer(datum, schema, row)
        return sized(datum.getvalue())

    schema = fastavro.parse_schema(SCHEMA)
    header = struct.pack(">ii", 2, 0) + sized(LOG_INSTANT.encode()) + struct.pack(">i", 2)
    header += sized(json.dumps(SCHEMA).encode())
    content = struct.pack(">ii", 3, len(rows)) + b"".join(map(encoded, rows.to_pylist()))
    block = struct.pack(">ii", 1, 3) + header + struct.pack(">q", len(content)) + content + struct.pack(">i", 0)
    return b"#HUDI#" + struct.pack(">q", len(block) + 8) + block + struct.pack(">q", len(block) + 14)


def make_table(slices, rows, changed=0, page_index=True):
    """Its objects below `made/`, and its rows. A log changes the first `changed` rows of each slice."""
    commit = json.dumps({"partitionToWriteStats": {}, "extraMetadata": {"schema": json.dumps(SCHEMA)}}).encode()
    files = {".hoodie/hoodie.properties": PROPERTIES.encode(), ".hoodie_partition_metadata": b"partitionDepth=0"}
    files |= {f".hoodie/{instant}.deltacommit": commit for instant in (BASE_INSTANT, LOG_INSTANT)}
    parts = []
    for number in range(slices):
        numbers = np.arange(number * rows, (number + 1) * rows)
        base = make_rows(numbers, BASE_INSTANT)
        files[f"f{number:04}_0-0-0_{BASE_INSTANT}.parquet"] = parquet_file(base, write_page_index=page_index)
        parts.append(base[changed:])
        if changed:
            parts.append(make_rows(numbers[:changed], LOG_INSTANT))
            files[f".f{number:04}_{BASE_INSTANT}.log.1_0-0-0"] = log_file(parts[-1])
    return {f"made/{path}": content for path, content in files.items()}, pa.concat_tables(parts)
