"""fsspec's and pyarrow's file systems as the library's storage. The methods are called from many threads at once."""

from __future__ import annotations

import abc
import re
from typing import Any

from ._errors import InvalidArgument

FOLDER = -1
_REMOTE_CALLS = 16


class Storage(abc.ABC):
    def __init__(self, filesystem: Any, is_local: bool) -> None:
        self.filesystem = filesystem
        self.concurrency = 0 if is_local else _REMOTE_CALLS

    @abc.abstractmethod
    def entries(self, path: str) -> list[tuple[str, int]]:
        """The name and size of all that is in a folder. A folder's size is FOLDER."""

    @abc.abstractmethod
    def size(self, path: str) -> int: ...

    @abc.abstractmethod
    def read(self, path: str, offset: int, size: int) -> bytes: ...


class _Fsspec(Storage):
    def entries(self, path: str) -> list[tuple[str, int]]:
        # A cached listing would hide new commits, and the growth of a log.
        self.filesystem.invalidate_cache(path)
        itself = self.filesystem._strip_protocol(path).strip("/")
        entries = []
        for entry in self.filesystem.ls(path, detail=True):
            name = entry["name"].strip("/")
            if name != itself:
                followed = self.filesystem.info(entry["name"]) if entry["type"] in ("link", "other") else entry
                size = FOLDER if followed["type"] == "directory" else followed["size"]
                entries.append((name.rpartition("/")[2], size))
            elif entry["type"] != "directory" and not self.filesystem.isdir(path):  # else it is a folder's marker
                raise NotADirectoryError(path)
        return entries

    def size(self, path: str) -> int:
        self.filesystem.invalidate_cache(path)
        info = self.filesystem.info(path)
        if info["type"] == "directory":
            raise IsADirectoryError(path)
        return int(info["size"])

    def read(self, path: str, offset: int, size: int) -> bytes:
        return bytes(self.filesystem.cat_file(path, start=offset, end=offset + size))


class _Arrow(Storage):
    def _plain(self, path: str) -> str:
        """pyarrow refuses URLs. A bucket is the first name of a path, but a name node is no part of it."""
        return re.sub(r"^(?:(?:hdfs|viewfs)://[^/]*|[\w+.-]+://)", "", path)

    def entries(self, path: str) -> list[tuple[str, int]]:
        from pyarrow import fs

        try:
            infos = self.filesystem.get_file_info(fs.FileSelector(self._plain(path)))
        except OSError:
            if self.filesystem.get_file_info(self._plain(path)).type != fs.FileType.Directory:
                raise NotADirectoryError(path) from None
            raise
        return [(info.base_name, info.size if info.is_file else FOLDER) for info in infos]

    def size(self, path: str) -> int:
        info = self.filesystem.get_file_info(self._plain(path))
        if not info.is_file:
            raise FileNotFoundError(path)
        return int(info.size)

    def read(self, path: str, offset: int, size: int) -> bytes:
        with self.filesystem.open_input_file(self._plain(path)) as file:
            return bytes(file.read_at(size, offset))


def adapt(filesystem: Any) -> Storage:
    if hasattr(filesystem, "get_file_info"):
        return _Arrow(filesystem, filesystem.type_name == "local")
    if hasattr(filesystem, "cat_file"):
        return _Fsspec(filesystem, getattr(filesystem, "local_file", False))
    raise InvalidArgument(f"`filesystem` must be fsspec's or pyarrow's, not {type(filesystem).__name__}")
