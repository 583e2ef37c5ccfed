"""Data sets in NumPy archives: anyone's X and y, or the exact relucert-data format."""

from pathlib import Path

import numpy as np

from relucert.formats.archive import Archive, header_array, packed, values_array, write_archive
from relucert.formats.data.arrays import from_arrays
from relucert.formats.data.labels import listed
from relucert.formats.data.table import Choices
from relucert.formats.documents import as_integer, as_list, as_texts, field, new_document
from relucert.formats.files import located
from relucert.formats.limits import MAX_CELLS, MAX_SAMPLES, check_table
from relucert.model.dataset import DataSet, sorted_labels
from relucert.model.errors import InputError

FORMAT = "relucert-data"


def save_data(data: DataSet, path: str | Path) -> None:
    """Write the exact .npz form, in which a run folder keeps its data."""
    header = new_document(
        FORMAT,
        classes=data.classes,
        name=data.name,
        feature_names=data.feature_names,
        image_shape=data.image_shape,
    )
    with located(path):
        values = values_array(data.values)
    arrays = {
        "header": header_array(header),
        "values": values,
        "codes": packed([data.codes], len(data.values) - 1),
        "targets": packed([data.targets], len(data.classes) - 1),
    }
    write_archive(Path(path), arrays)


def read_data_npz(path: Path, choices: Choices) -> DataSet:
    with Archive(path) as archive:
        names = archive.names()
        if "header" in names:
            choices.refuse("label", "drop", "one_hot")
            return _read_exact(archive)
        points, labels = ([name for name in names if name.lower() == key] for key in "xy")
        if len(points) != 1 or len(labels) != 1:
            raise InputError(
                f"it needs one array X and one array y, but holds {listed(names) or 'none'}; "
                "write it with numpy.savez(path, X=X, y=y)"
            )
        x, y = archive.array(points[0], MAX_CELLS), archive.array(labels[0], MAX_SAMPLES)
    return from_arrays(x, y, choices, path.stem)


def _read_exact(archive: Archive) -> DataSet:
    header, values = archive.header(FORMAT), archive.values()
    classes = as_texts(field(header, "classes"), "'classes'")
    codes = archive.integers("codes", len(values) - 1, MAX_CELLS, dimensions=2)
    check_table(*codes.shape)
    targets = archive.integers("targets", len(classes) - 1, MAX_SAMPLES)
    if not len(set(classes)) == len(classes) == len(np.unique(targets)):
        raise InputError("the 'classes' must all differ, and each must have a sample")
    ordered = sorted_labels(classes)
    position = {label: k for k, label in enumerate(ordered)}
    targets = np.array([position[label] for label in classes], dtype=np.int32)[targets]
    codes = np.ascontiguousarray(codes, dtype=np.int32)
    [name], features = as_texts([header.get("name", "data")], "'name'"), codes.shape[1]
    names = as_texts(header.get("feature_names", []), "'feature_names'")
    if len(names) not in (0, features):
        raise InputError(f"there are {features} features, but {len(names)} 'feature_names'")
    if (shape := header.get("image_shape")) is not None:
        sides = as_list(shape, "'image_shape'")
        shape = tuple(as_integer(side, "a side of 'image_shape'", 1, features) for side in sides)
        if len(shape) != 2 or shape[0] * shape[1] != features:
            raise InputError(f"'image_shape' must be two sides whose product is {features}")
    return DataSet(values, codes, ordered, targets, name, names, shape)
