"""Write log blocks and tiny tables by hand, for cases that no writer produces on demand.

table = Table(tmp_path, [("ts", "long"), ("note", ["null", "string"])], ordering="ts")
table.write_base([{"id": "a", "ts": 1, "note": None}])
table.write_log(rows=[{"id": "a", "ts": 2, "note": "new"}], deletes=[("b", 5)])
"""

import base64
import io
import itertools
import json
import struct
from pathlib import Path

import fastavro
import pyarrow as pa
import pyarrow.parquet as pq

COMMAND, DELETE, AVRO, HFILE, PARQUET, CDC = 0, 1, 3, 4, 5, 6
INSTANT, TARGET, SCHEMA, COMMAND_TYPE, COMPACTED, POSITIONS, IDENTIFIER, IS_PARTIAL, POSITIONS_INSTANT = range(9)
META = [f"_hoodie_{name}" for name in ("commit_time", "commit_seqno", "record_key", "partition_path", "file_name")]


def record(fields, name="row"):
    """An Avro record schema. A field is a (name, type) pair, or Avro's own form."""
    fields = [field if isinstance(field, dict) else {"name": field[0], "type": field[1]} for field in fields]
    return {"type": "record", "name": name, "fields": fields}


def with_meta(schema):
    meta = [{"name": name, "type": ["null", "string"], "default": None} for name in META]
    return schema | {"fields": meta + schema["fields"]}


def encode(schema, value):
    """One Avro datum."""
    out = io.BytesIO()
    fastavro.schemaless_writer(out, schema, value)
    return out.getvalue()


def sized(data):
    return struct.pack(">i", len(data)) + data


def block(kind, header, content=b""):
    """A framed log block. `header` maps keys to text."""
    entries = b"".join(struct.pack(">i", key) + sized(text.encode()) for key, text in header.items())
    body = struct.pack(">iii", 1, kind, len(header)) + entries + struct.pack(">q", len(content)) + content + bytes(4)
    return b"#HUDI#" + struct.pack(">q", len(body) + 8) + body + struct.pack(">q", len(body) + 14)


def data_block(instant, schema, rows, header=None, kind=AVRO):
    """A row is a dict, or the bytes of its datum."""
    parsed = fastavro.parse_schema(schema)
    datums = [row if isinstance(row, bytes) else encode(parsed, row) for row in rows]
    content = struct.pack(">ii", 3, len(datums)) + b"".join(map(sized, datums))
    return block(kind, {INSTANT: instant, SCHEMA: json.dumps(schema)} | (header or {}), content)


def ordering_value(value):
    """None is unordered, an int is a long, a tuple has several fields, and bytes are taken as already encoded."""
    if isinstance(value, bytes):
        return value
    if isinstance(value, tuple):
        return b"\x18\x02" + encode("long", len(value)) + b"".join(map(ordering_value, value)) + b"\x00"
    branches = {type(None): (0, "null"), bool: (1, "boolean"), int: (3, "long"), float: (5, "double")}
    branch, avro_type = branches.get(type(value), (7, "string"))
    return encode("long", branch) + encode(avro_type, value)


def delete_block(instant, deletes, header=None):
    """A delete is a key and its ordering value."""
    items = [b"\x02" + encode("string", key) + b"\x02\x00" + ordering_value(value) for key, value in deletes]
    payload = (encode("long", len(items)) if items else b"") + b"".join(items) + b"\x00"
    return block(DELETE, {INSTANT: instant} | (header or {}), struct.pack(">i", 3) + sized(payload))


def rollback_block(instant, target):
    return block(COMMAND, {INSTANT: instant, TARGET: target, COMMAND_TYPE: "0"})


def positions_header(base_instant, positions):
    """The header entries that tie a block's records to rows of a base file. Positions are below 4,096."""
    head = struct.pack("<QIIIHHI", 1, 0, 12346, 1, 0, len(positions) - 1, 16)
    bitmap = head + struct.pack(f"<{len(positions)}H", *positions)
    return {POSITIONS: base64.b64encode(bitmap).decode(), POSITIONS_INSTANT: base_instant}


def commit_schema():
    numbers = [(name, ["null", "long"]) for name in ("numWrites", "fileSizeInBytes")]
    texts = [(name, ["null", "string"]) for name in ("fileId", "path", "prevCommit", "partitionPath")]
    stats = {"type": "array", "items": record(texts + numbers, "HoodieWriteStat")}
    fields = [
        ("partitionToWriteStats", ["null", {"type": "map", "values": stats}]),
        ("extraMetadata", ["null", {"type": "map", "values": "string"}]),
        ("operationType", ["null", "string"]),
    ]
    return record(fields, "HoodieCommitMetadata")


def commit_file(metadata, codec="null"):
    """Commit metadata as an Avro container file, as tables of version 8 and later store it."""
    out = io.BytesIO()
    fastavro.writer(out, commit_schema(), [metadata], codec=codec)
    return out.getvalue()


def archive_block(commits):
    """Commit files in JSON, given by path with their bytes, as the archive holds them before version 8."""
    texts = [(name, "string") for name in ("commitTime", "actionType", "actionState")]
    entries = [
        {"commitTime": at.stem, "actionType": at.suffix[1:], "actionState": "COMPLETED"}
        | {"hoodieCommitMetadata": json.loads(content)}
        for at, content in commits.items()
    ]
    schema = record([*texts, ("hoodieCommitMetadata", commit_schema())])
    datums = b"".join(sized(encode(schema, entry)) for entry in entries)
    return block(AVRO, {SCHEMA: json.dumps(schema)}, struct.pack(">ii", 3, len(entries)) + datums)


class Table:
    """An unpartitioned merge-on-read table, keyed by the text column `id`, which comes before `fields`.

    With `ordering` (a comma list) it merges by event time, else by commit time. Set `schema` to evolve it.
    """

    def __init__(self, path, fields, ordering=None, version=9, properties=None, codec="null"):
        self.path = Path(path)
        self.schema = record([("id", "string"), *fields])
        self.version = version
        self.codec = codec
        self.timeline = self.path / (".hoodie/timeline" if version >= 8 else ".hoodie")
        self.slice_instants = {}
        self._ticks = itertools.count(20240101000000002, 2)
        self._log_versions = itertools.count(1)
        self.timeline.mkdir(parents=True)
        (self.path / ".hoodie_partition_metadata").write_text("partitionDepth=0\n")
        lines = [f"{key}={value}\n" for key, value in (self._properties(ordering) | (properties or {})).items()]
        (self.path / ".hoodie/hoodie.properties").write_text("".join(lines))

    def __fspath__(self):
        return str(self.path)

    __str__ = __fspath__

    def _properties(self, ordering):
        properties = {
            "hoodie.table.name": "made",
            "hoodie.table.type": "MERGE_ON_READ",
            "hoodie.table.version": self.version,
            "hoodie.timeline.layout.version": 2 if self.version >= 8 else 1,
            "hoodie.table.recordkey.fields": "id",
        }
        if ordering:
            properties["hoodie.table." + ("ordering.fields" if self.version >= 9 else "precombine.field")] = ordering
        if self.version >= 8:
            properties["hoodie.record.merge.mode"] = "EVENT_TIME_ORDERING" if ordering else "COMMIT_TIME_ORDERING"
        else:
            payload = "DefaultHoodieRecordPayload" if ordering else "OverwriteWithLatestAvroPayload"
            properties["hoodie.compaction.payload.class"] = "org.apache.hudi.common.model." + payload
        return properties

    def next_instant(self):
        return str(next(self._ticks))

    def stamp(self, instant, rows, file_id="f1-0"):
        """The rows with their meta columns."""
        return [
            dict(zip(META, (instant, f"{instant}_0_{i}", row["id"], "", file_id))) | row for i, row in enumerate(rows)
        ]

    def _stamp_columns(self, instant, rows, file_id):
        data = rows if isinstance(rows, pa.Table) else pa.Table.from_pylist(rows)
        meta = self.stamp(instant, data.select(["id"]).to_pylist(), file_id)
        for i, name in enumerate(META):
            data = data.add_column(i, name, pa.array([row[name] for row in meta], pa.string()))
        return data

    def commit(self, instant, files):
        """Completes a delta commit that wrote `files`."""
        stats = [
            {
                "fileId": file.name.lstrip(".").split("_")[0],
                "path": file.name,
                "prevCommit": "null",
                "partitionPath": "",
                "numWrites": 1,
                "fileSizeInBytes": file.stat().st_size,
            }
            for file in files
        ]
        metadata = {
            "partitionToWriteStats": {"": stats},
            "extraMetadata": {"schema": json.dumps(self.schema)},
            "operationType": "UPSERT",
        }
        if self.version >= 8:
            (self.timeline / f"{instant}_{int(instant) + 1}.deltacommit").write_bytes(commit_file(metadata, self.codec))
        else:
            (self.timeline / f"{instant}.deltacommit").write_text(json.dumps(metadata))

    def write_base(self, rows, file_id="f1-0", **parquet_options):
        """Commits a base file, and returns its path. `rows` are dicts, or an Arrow table of exact types."""
        instant = self.slice_instants[file_id] = self.next_instant()
        file = self.path / f"{file_id}_0-0-0_{instant}.parquet"
        pq.write_table(self._stamp_columns(instant, rows, file_id), file, **parquet_options)
        self.commit(instant, [file])
        return file

    def write_parquet_log(self, rows, file_id="f1-0", **parquet_options):
        """Commits a log file with a Parquet block, and returns its path. `rows` are as for a base file."""
        instant, content = self.next_instant(), io.BytesIO()
        pq.write_table(self._stamp_columns(instant, rows, file_id), content, **parquet_options)
        header = {INSTANT: instant, SCHEMA: json.dumps(with_meta(self.schema))}
        return self.write_blocks(instant, block(PARQUET, header, content.getvalue()), file_id)

    def write_blocks(self, instant, data, file_id="f1-0"):
        """Commits a log file of any bytes, and returns its path."""
        slice_instant = self.slice_instants.setdefault(file_id, instant)
        name_instant, number = (instant, 1) if self.version >= 8 else (slice_instant, next(self._log_versions))
        file = self.path / f".{file_id}_{name_instant}.log.{number}_0-0-0"
        file.write_bytes(data)
        self.commit(instant, [file])
        return file

    def write_log(self, rows=(), deletes=(), file_id="f1-0"):
        """Commits a log file with a data block and then a delete block, and returns its path."""
        instant = self.next_instant()
        data = data_block(instant, with_meta(self.schema), self.stamp(instant, rows, file_id)) if rows else b""
        return self.write_blocks(instant, data + (delete_block(instant, deletes) if deletes else b""), file_id)

    def archive(self, count):
        """Moves the oldest commits out of the active timeline."""
        commits = sorted(self.timeline.glob("*commit"))[:count]
        folder = self.timeline / ("history" if self.version >= 8 else "archived")
        folder.mkdir()
        if self.version >= 8:
            rows = [
                {"instantTime": at.stem[:17], "completionTime": at.stem[18:], "action": at.suffix[1:]}
                | {"metadata": at.read_bytes()}
                for at in commits
            ]
            name = f"{rows[0]['instantTime']}_{rows[-1]['instantTime']}_0.parquet"
            pq.write_table(pa.Table.from_pylist(rows), folder / name)
            (folder / "manifest_1").write_text(json.dumps({"files": [{"fileName": name}]}))
            (folder / "_version_").write_text("1")
        else:
            (folder / ".commits_.archive.1_1-0-1").write_bytes(archive_block({at: at.read_bytes() for at in commits}))
        for commit in commits:
            commit.unlink()

    def complete(self, action, fields, content):
        """Completes an instant that is no write, such as a clean, whose Avro record has those fields."""
        time = self.next_instant()
        name = f"{time}_{int(time) + 1}" if self.version >= 8 else time
        with (self.timeline / f"{name}.{action}").open("wb") as out:
            fastavro.writer(out, record(fields), [content])
