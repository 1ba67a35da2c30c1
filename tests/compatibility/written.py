"""Tables that a release wrote, for later releases to read and to write to.

Each is a zip file of `table/`, a `checkpoint` from before its last two writes, and `facts.json`. The rows there are a
plain model's, and not what hudic read.
"""

import json
import shutil
from pathlib import Path
from typing import Any

import upkeep
import writing
from harness import describe, output

# Plans of cleans hold the table's location, so it is one that tells nothing of the machine.
WORKSHOP = Path("/tmp/samples")
POLICY = {
    "compact_inline_max_delta_commits": 4,
    "parquet_small_file_limit": 0,
    "clean_commits_retained": 3,
    "keep_min_commits": 4,
    "keep_max_commits": 6,
    "metadata_compact_max_delta_commits": 4,
}
TABLES = {
    "merge_on_read": upkeep.settings(metadata_record_index_enable="true"),
    "copy_on_write": ["--type", "copy-on-write"],
    "stored_rule": ["--buckets", "2"],
}
SUMS = ["--set", "hudic.merge.columns=v:sum"]
WRITE_ID = ["--set", "hudic.write.id=first"]

Row = tuple[str, int, int, str]


class Model:
    """Rows by key. Each version is newer than the last, and with `sums` adds its `v` to that one's."""

    def __init__(self, table: Path, rows: list[Row], sums: bool) -> None:
        self.table, self.rows, self.sums = table, {row[0]: tuple(row) for row in rows}, sums

    def upsert(self, ts: int, keys: list[int], *flags: str) -> str:
        batch = [(f"k{key}", ts, 10 * ts + key, f"p{key % 2}") for key in keys]
        for key, _, v, part in batch:
            self.rows[key] = (key, ts, v + (self.rows[key][2] if self.sums and key in self.rows else 0), part)
        return writing.write(self.table, writing.rows(*batch), *flags)["instant"]

    def delete(self, key: int) -> str:
        del self.rows[f"k{key}"]
        return writing.delete(self.table, f"id = 'k{key}'")["instant"]

    def content(self) -> list[Row]:
        return sorted(self.rows.values(), key=repr)


def changes(folder: Path) -> list[str]:
    """Since the checkpoint, which stays as it is."""
    files = ("--checkpoint", folder / "checkpoint", "--next-checkpoint", folder / "next")
    lines = output("changes", folder / "table", *files, "--before", "--format", "jsonl", "--no-meta").splitlines()
    (folder / "next").unlink()
    return sorted(lines)


def write_history(folder: Path, name: str) -> dict[str, Any]:
    """Enough writes for a compaction, a clean and an archival, and then two that leave logs."""
    model = Model(folder / "table", [], sums=False)
    model.upsert(0, list(range(6)), *writing.CREATE, *TABLES[name], *upkeep.settings(**POLICY), *WRITE_ID)
    if name == "stored_rule":
        output("set-rule", model.table, *SUMS)
        model.sums = True
    for ts in range(1, 9):
        model.upsert(ts, [ts % 6, (ts + 1) % 6, 6 + ts % 2])
    if name != "copy_on_write":
        output("compact", model.table)
    output("changes", model.table, "--checkpoint", folder / "checkpoint", "--format", "null")
    snapshots = {}
    for step in (lambda: model.upsert(9, [0, 1, 8]), lambda: model.delete(2)):
        instant = step()
        snapshots[instant] = model.content()
    return {
        "snapshots": snapshots,
        "sums": model.sums,
        "changes": changes(folder),
        "policy": describe("health", model.table)["policy"],
        "history": [each["time"] for each in describe("timeline", model.table, "--archived")["instants"]],
    }


def store(into: Path) -> None:
    into.mkdir()
    WORKSHOP.mkdir()
    try:
        for name in TABLES:
            (folder := WORKSHOP / name).mkdir()
            (folder / "facts.json").write_text(json.dumps(write_history(folder, name)))
            shutil.make_archive(str(into / name), "zip", folder)
    finally:
        shutil.rmtree(WORKSHOP)
