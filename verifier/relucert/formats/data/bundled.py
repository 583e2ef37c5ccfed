"""The four data sets that come with scikit-learn, as the decimals that its files spell."""

import gzip
import importlib.util
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from relucert.formats.data.labels import code_labels
from relucert.formats.data.samples import rising, sample_name
from relucert.model.dataset import DataSet
from relucert.model.errors import InputError
from relucert.model.rationals import parse_rational


@dataclass(frozen=True)
class Bundle:
    file: str
    feature_names: tuple[str, ...]
    class_names: tuple[str, ...]
    image_shape: tuple[int, int] | None = None


_IRIS = ("sepal length (cm)", "sepal width (cm)", "petal length (cm)", "petal width (cm)")
_WINE = (
    "alcohol", "malic_acid", "ash", "alcalinity_of_ash", "magnesium", "total_phenols",
    "flavanoids", "nonflavanoid_phenols", "proanthocyanins", "color_intensity", "hue",
    "od280/od315_of_diluted_wines", "proline",
)  # fmt: skip
_NUCLEUS = (
    "radius", "texture", "perimeter", "area", "smoothness", "compactness", "concavity",
    "concave points", "symmetry", "fractal dimension",
)  # fmt: skip
_CANCER = tuple(
    form.format(measure) for form in ("mean {}", "{} error", "worst {}") for measure in _NUCLEUS
)
_PIXELS = tuple(f"pixel_{row}_{column}" for row in range(8) for column in range(8))

BUNDLED = {
    "iris": Bundle("iris.csv", _IRIS, ("setosa", "versicolor", "virginica")),
    "wine": Bundle("wine_data.csv", _WINE, ("class_0", "class_1", "class_2")),
    "breast-cancer": Bundle("breast_cancer.csv", _CANCER, ("malignant", "benign")),
    "digits": Bundle("digits.csv.gz", _PIXELS, (), (8, 8)),
}


def read_bundled(name: str) -> DataSet:
    bundle = BUNDLED[name]
    # Importing scikit-learn costs a second, and its loaders round to floats.
    package = importlib.util.find_spec("sklearn")
    if package is None or package.origin is None:
        raise InputError("this data set comes with scikit-learn; install that")
    path = Path(package.origin).parent / "datasets" / "data" / bundle.file
    if path.suffix == ".gz":
        lines = gzip.decompress(path.read_bytes()).decode().splitlines()
    else:
        lines = path.read_text(encoding="utf-8").splitlines()[1:]  # The first gives the counts.
    rows = [line.split(",") for line in lines]
    seen: dict[str, int] = {}
    cells = np.array([[seen.setdefault(cell, len(seen)) for cell in row[:-1]] for row in rows])
    values, codes = rising(list(map(parse_rational, seen)), cells)
    classes, targets = code_labels([row[-1] for row in rows], sample_name)
    described = name, bundle.feature_names, bundle.image_shape
    return DataSet(values, codes, classes, targets, *described, class_names=bundle.class_names)
