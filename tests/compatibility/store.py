"""store.py FOLDER: writes samples of what a release stores into a new folder, for later releases to read.

FOLDER/TABLE/ has the plans, slices, pickled scans and checkpoints of one table of the corpus. They name it `table`,
relative to the folder of whoever reads them. FOLDER/written/ has tables of hudic's own.
"""

import json
import os
import pickle
import sys
import tempfile
from pathlib import Path
from typing import Any

import pyarrow.fs

import conform
import hudic
from compatibility import written
from harness import CORPUS, describe, output

# Between them they use each part of the format: types, schema history, partition values, rules and sets of instants.
PLANS = {
    "types_v9": ["snapshot"],
    "schema_renamed_v6": ["snapshot"],
    "partitions_dropped_columns_v9": ["snapshot"],
    "no_meta_fields_two_keys_v9": ["snapshot"],
    "payload_non_defaults_v9": ["snapshot"],
    "never_completed_v6": ["snapshot"],
    "archived_v6": ["snapshot", "since_start"],
    "compacted_v9": ["as_of_2", "read_optimized"],
    "incremental_v6": ["changes_1_2"],
    "incremental_v9": ["changes_1_2"],
}
SPLIT = "partitions_dropped_columns_v9"
CHECKPOINTS = ["incremental_v6", "incremental_v9"]


class Pickler(pickle.Pickler):
    """Leaves the file system out, whose pickle is not ours to keep readable."""

    def persistent_id(self, value: Any) -> str | None:
        return "local files" if isinstance(value, pyarrow.fs.FileSystem) else None


class Unpickler(pickle.Unpickler):
    def persistent_load(self, _: str) -> pyarrow.fs.FileSystem:
        return pyarrow.fs.LocalFileSystem()


def open_table(**arguments: Any) -> hudic.Table:
    """Through a file system, so that the location stays as it is given."""
    return hudic.open("table", filesystem=pyarrow.fs.LocalFileSystem(), **arguments)


def plan_of(case: str) -> hudic.Scan:
    (flags,) = (
        entry["flags"] for entry in json.loads(Path("cases.json").read_text())["cases"] if entry["name"] == case
    )
    words = iter(flags)
    arguments = {flag[2:].replace("-", "_"): flag == "--read-optimized" or next(words) for flag in words}
    return open_table().scan(**arguments)


def store_plans(name: str, into: Path) -> None:
    for case in PLANS[name]:
        (into / f"{case}.plan").write_bytes(plan_of(case).split(1)[0].__reduce__()[1][3])
    if name != SPLIT:
        return
    rules = {"com.example.OtherPayload": hudic.rule(["id"])(max)}  # pickled, but not this table's
    scan = open_table(rule=rules).scan(meta=True, where=[("_hoodie_record_key", "is not", None)], threads=1)
    for number, part in enumerate(scan.split(len(scan._slice_sizes()))):
        (into / f"snapshot.{number}.slice").write_bytes(part.__reduce__()[1][3])
    with open(into / "snapshot.pickle", "wb") as file:
        Pickler(file, protocol=4).dump(scan)


def store_checkpoint(file: Path, *flags: str) -> None:
    output("changes", "table", "--checkpoint", file, "--format", "null", *flags)


def changes_since(checkpoint: Path) -> list[str]:
    """The next checkpoint goes to another file, so this one stays as it is."""
    files = ("--checkpoint", checkpoint, "--next-checkpoint", "next.checkpoint")
    return sorted(output("changes", "table", *files, "--before", "--format", "jsonl", "--no-meta").splitlines())


def store_checkpoints(into: Path) -> None:
    """One from the middle of the history, and one that was taken while a write was pending."""
    time = describe("timeline", "table")["instants"][1]["time"]
    store_checkpoint(into / "earlier.checkpoint", "--until", time)
    (commit,) = (file for file in Path("table").glob(f".hoodie/**/{time}*commit") if "metadata" not in file.parts)
    hidden = commit.rename("hidden")
    store_checkpoint(into / "pending.checkpoint", "--set", "hudic.verify.files=false")  # later commits build on it
    hidden.rename(commit)
    for checkpoint in into.glob("*.checkpoint"):
        checkpoint.with_suffix(".jsonl").write_text("".join(f"{row}\n" for row in changes_since(checkpoint)))


def main(folder: Path) -> None:
    folder.mkdir()
    written.store(folder / "written")
    for name in PLANS:
        (into := folder / name).mkdir()
        with tempfile.TemporaryDirectory() as scratch:
            os.chdir(conform.unpack(CORPUS / f"{name}.zip", Path(scratch)))
            store_plans(name, into)
            if name in CHECKPOINTS:
                store_checkpoints(into)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
