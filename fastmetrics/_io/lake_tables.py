"""Recognises the tables whose log, and not their folder, says which files count."""

import re
from collections.abc import Sequence

from fastmetrics._locations.urls import Location, look_for

_ON_SPARK = "read it with Spark, and pass the frame to fastmetrics.distributed.evaluate"
_BY_CONTENT = {  # of the table's own folder: what it is, and how to pass it
    "_delta_log": ("a Delta table", "pass DeltaTable(path) to fastmetrics.evaluate"),
    "metadata/*.metadata.json*": (  # a compressed one may end in .gz
        "an Iceberg table",
        "pass PyIceberg's table.scan().to_arrow_batch_reader() to fastmetrics.evaluate",
    ),
    ".hoodie": ("a Hudi table", _ON_SPARK),
    "manifest/manifest-list-*": ("a Paimon table", _ON_SPARK),
    "_spark_metadata": ("a Spark streaming sink", _ON_SPARK),
}
_BY_NAME = {  # of a data file or its folder, where the log lies elsewhere
    r"(base_\d{7,}|(delete_)?delta_\d{7,}_\d{7,}(_\d{4})?)(_v\d+)?": (
        "a transactional Hive table",
        "export it with Hive or Trino first",
    ),
    r"ducklake-[0-9a-f-]{36}(-delete)?\.parquet": (
        "a DuckLake table",
        "attach it in DuckDB, and pass the relation to fastmetrics.evaluate",
    ),
}


def enclosing_table(paths: Sequence[Location]) -> str | None:
    """Describe such a table, if one is at or above these paths."""
    folders = {path.resolve() for path in {p if p.is_dir() else p.parent for p in paths}}
    folders.update(*(folder.parents for folder in list(folders)))
    for folder in sorted(folders, key=str):
        for sign, table in _BY_CONTENT.items():
            if look_for(folder, sign):
                return _described(folder, *table)
    for pattern, table in _BY_NAME.items():
        fits = re.compile(pattern).fullmatch
        if part := next((path for path in [*paths, *folders] if fits(path.name)), None):
            return _described(part.parent, *table)
    return None


def _described(folder: Location, kind: str, way: str) -> str:
    return f"{folder} is {kind}, whose files may hold rows that no longer count; {way}"
