"""From the ways to name a record to a condition, which the library turns into a lookup."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

from ._errors import InvalidArgument
from ._filters import Node, Op, all_of, any_of, apply, column, literal

Key: TypeAlias = Any

_RECORD_KEY = "_hoodie_record_key"
_NAMING_GENERATORS = ("Complex", "COMPLEX", "Custom", "CUSTOM")


class Keys:
    def __init__(self, info: Mapping[str, Any]) -> None:
        self._fields: list[str] = info.get("key_fields") or []
        generator = (info.get("key_generator") or "").removeprefix("org.apache.hudi.keygen.")
        # Whether these put the field's name before a lone value depends on the writer's release.
        self._may_name_field = len(self._fields) == 1 and generator.startswith(_NAMING_GENERATORS)
        self._has_record_key = bool(info.get("meta_fields"))
        if not self._fields and not self._has_record_key:
            raise InvalidArgument("there are no record keys here; use scan(where=...)")

    def _by_field(self, key: Key) -> dict[str, Any]:
        if isinstance(key, str) and self._may_name_field:
            return {self._fields[0]: key.removeprefix(f"{self._fields[0]}:")}
        if isinstance(key, str) and self._has_record_key:
            return {_RECORD_KEY: key}
        if isinstance(key, Mapping):
            given = {str(name).lower(): value for name, value in key.items()}
            values = [given[name.lower()] for name in self._fields if name.lower() in given]
            count = len(key)
        else:
            values = list(key) if isinstance(key, tuple) else [key]
            count = len(values)
        if not 0 < len(values) == count == len(self._fields):
            form = f"give each of the key fields {self._fields}" if self._fields else "be the text of a record key"
            raise InvalidArgument(f"the key {key!r:.200} must {form}")
        return dict(zip(self._fields, values))

    def one(self, key: Key) -> Node:
        return _equalities(self._by_field(key))

    def many(self, keys: Iterable[Key]) -> Node:
        lists: dict[str, list[Node]] = {}
        terms = []
        for fields in map(self._by_field, keys):
            (name, value), *others = fields.items()
            if others or value is None:
                terms.append(_equalities(fields))
            else:
                lists.setdefault(name, []).append(literal(value))
        return any_of([apply(Op.IN, column(name), *values) for name, values in lists.items()] + terms)


def _equalities(fields: Mapping[str, Any]) -> Node:
    return all_of(
        apply(Op.IS_NULL, column(name)) if value is None else apply(Op.EQ, column(name), literal(value))
        for name, value in fields.items()
    )
