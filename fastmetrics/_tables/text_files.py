"""What the readers of text files share."""

from collections.abc import Callable
from typing import Any

import pyarrow as pa

from fastmetrics._inputs.errors import RowError
from fastmetrics._tables import spelling
from fastmetrics._tables.task import Batch, Role, Task, located

BLOCK_BYTES = 1 << 22  # also the limit on a line

Opener = Callable[[], Any]


def spelt_out(
    columns: dict[str, Any], task: Task, numbers: spelling.Numbers, locate: Callable[[int], str]
) -> Batch:
    """Read a batch whose columns may be text."""
    try:
        parsed = numbers.read(
            {
                name: columns[name]
                for name, role in task.columns
                if role is Role.NUMBER and columns[name].type in (pa.binary(), pa.string())
            }
        )
        read = [
            parsed.get(name, columns[name])
            if role is Role.NUMBER
            else spelling.read_labels(columns[name], name, role, task.pos_label)
            for name, role in task.columns
        ]
    except RowError as error:
        raise located(error, error.argument, locate) from None
    return Batch(read, locate, from_text=True)
