"""Tables that a library reads: data frames, Parquet and ARFF."""

import re
from collections.abc import Iterable, Sequence
from itertools import starmap
from pathlib import Path
from typing import Any

from relucert.formats.data.table import Choices, Row, Table
from relucert.formats.limits import check_table
from relucert.formats.text import read_text
from relucert.model.dataset import DataSet
from relucert.model.errors import InputError

_ARFF_TYPE = re.compile(
    r"""(?im)^[ \t]*@attribute[ \t]+('.*?'|".*?"|\S+)[ \t]+(?:numeric|real|integer|date)\b.*"""
)
_ARFF_FAULTS = {
    "BadNominalValue": "a value is not among those that its @attribute lists",
    "BadDataFormat": "it needs one value for each @attribute",
    "BadAttributeName": "two attributes have the same name",
    "BadAttributeType": "the type must be numeric, string, date or a list in braces",
}


def _stored_index(schema: Any) -> list[Any]:
    """In Arrow and Parquet, pandas stores its index last, where it would pass for the labels."""
    described = getattr(schema, "pandas_metadata", None) or {}
    return [*described.get("index_columns", []), "__index_level_0__"]


def _read(name: str, names: Sequence[object], rows: Iterable[Row], choices: Choices) -> DataSet:
    check_table(1, max(len(names) - 1, 0))
    return Table(list(map(str, names)), range(len(names)), choices).read(name, rows)


def read_frame(source: Any, choices: Choices) -> DataSet:
    import narwhals

    try:
        frame = narwhals.from_native(source, eager_only=True)
    except (TypeError, ValueError) as error:
        raise InputError(
            "the data must be a name, a path, a data frame or a pair (X, y), not this "
            f"{type(source).__name__}: {' '.join(str(error).split())[:100]}"
        ) from None
    index = _stored_index(getattr(source, "schema", None))
    frame = frame.drop([name for name in frame.columns if name in index])
    return _read("data", frame.columns, starmap(Row, enumerate(frame.iter_rows())), choices)


def read_parquet(path: Path, choices: Choices) -> DataSet:
    from pyarrow import ArrowException, parquet

    try:
        with parquet.ParquetFile(path) as file:
            check_table(file.metadata.num_rows, file.metadata.num_columns - 1)
            index = _stored_index(file.schema_arrow)
            names = [name for name in file.schema_arrow.names if name not in index]
            batches = (b.to_pydict().values() for b in file.iter_batches(1024, columns=names))
            rows = (row for batch in batches for row in zip(*batch, strict=True))
            if len(set(names)) < len(names):
                raise InputError("two columns have the same name; rename one")
            return _read(path.stem, names, starmap(Row, enumerate(rows)), choices)
    except ArrowException as error:
        raise InputError(f"is damaged, or not Parquet: {str(error)[:100]!r}") from None


def read_arff(path: Path, choices: Choices) -> DataSet:
    import arff

    # As text the numbers stay exact. The library would round them to floats.
    text = _ARFF_TYPE.sub(r"@attribute \1 string", read_text(path))
    number = 0
    lines = (line.replace("\t", " ") for k, line in enumerate(text.split("\n"), 1) if (number := k))
    try:
        content = arff.load(lines, return_type=arff.DENSE_GEN)
        rows = (Row(number, cells) for cells in content["data"])
        return _read(Path(path.stem).stem, [a[0] for a in content["attributes"]], rows, choices)
    except InputError:
        raise
    except (arff.ArffException, ValueError) as error:
        layout = "expected @relation, then @attribute lines, then @data and its rows"
        cause = _ARFF_FAULTS.get(type(error).__name__, layout)
        raise InputError(f"row {number} is not valid ARFF: {cause}") from None
