"""Capsules of the extension, as the objects that Arrow libraries take."""

from __future__ import annotations

import abc
from typing import TYPE_CHECKING

from . import _native
from ._errors import require

if TYPE_CHECKING:
    import pyarrow as pa


class Batch:
    """A batch for any library that takes the Arrow PyCapsule interface, once."""

    def __init__(self, schema: object, array: object) -> None:
        self._pair = schema, array

    def __arrow_c_array__(self, requested_schema: object = None) -> tuple[object, object]:
        return self._pair


class _SchemaCapsule:
    def __init__(self, schema: object) -> None:
        self._schema = schema

    def __arrow_c_schema__(self) -> object:
        return self._schema


def import_schema(capsule: object) -> pa.Schema:
    return require("pyarrow", "arrow").schema(_SchemaCapsule(capsule))


class HasSchema(abc.ABC):
    @abc.abstractmethod
    def __arrow_c_schema__(self) -> object: ...

    @property
    def schema(self) -> pa.Schema:
        """The schema of a scan's rows, or a table's newest schema with the `_hoodie_*` columns."""
        return import_schema(self.__arrow_c_schema__())

    @property
    def columns(self) -> list[str]:
        """The names of the columns of `schema`."""
        return _native.column_names(self.__arrow_c_schema__())
