"""Lets a dotted name, such as ``doc.topic``, reach into JSON objects and Arrow's structs.

A column that really has the dotted name wins. `parents` are the folded names to look into.
"""

from collections.abc import Container, Iterable
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from fastmetrics._io.headers import folded


class Leaf(NamedTuple):
    """A column, or a field within one."""

    name: str
    path: tuple[str, ...]
    field: Any

    def column_of(self, table: Any) -> Any:
        """Return its values, which are null wherever a struct around it is."""
        column = table[self.path[0]]
        return pc.struct_field(column, list(self.path[1:])) if self.path[1:] else column


def leaves_of(
    fields: Iterable[Any], parents: Container[str], path: tuple[str, ...] = ()
) -> list[Leaf]:
    """Return the fields of a schema, and then those within its structs."""
    own = [Leaf(".".join((*path, field.name)), (*path, field.name), field) for field in fields]
    structs = (leaf for leaf in own if pa.types.is_struct(leaf.field.type))
    inner = (leaves_of(s.field.type, parents, s.path) for s in structs if folded(s.name) in parents)
    taken = {leaf.name for leaf in own}
    return own + [leaf for leaves in inner for leaf in leaves if leaf.name not in taken]


def flattened(row: dict[str, Any], parents: Container[str], prefix: str = "") -> dict[str, Any]:
    """Return the fields of a JSON object, and those within its objects."""
    own = {prefix + key: value for key, value in row.items()}
    for name, value in list(own.items()):
        if type(value) is dict and folded(name) in parents:
            own |= flattened(value, parents, f"{name}.") | own
    return own
