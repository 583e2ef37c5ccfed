"""The four data sets that come with scikit-learn, as the decimals that its files spell."""

import importlib.util
from dataclasses import replace
from pathlib import Path

from relucert.formats.data.table import Choices, Row, Table
from relucert.formats.text import unpacked
from relucert.model.dataset import DataSet
from relucert.model.errors import InputError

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

#: The file, the features' names and the classes' names.
BUNDLED = {
    "iris": ("iris.csv", _IRIS, ("setosa", "versicolor", "virginica")),
    "wine": ("wine_data.csv", _WINE, ("class_0", "class_1", "class_2")),
    "breast-cancer": ("breast_cancer.csv", _CANCER, ("malignant", "benign")),
    "digits": ("digits.csv.gz", _PIXELS, ()),
}


def read_bundled(name: str, choices: Choices) -> DataSet:
    choices.refuse("label")
    file, features, classes = BUNDLED[name]
    # Importing scikit-learn costs a second, and its loaders round to floats.
    package = importlib.util.find_spec("sklearn")
    if package is None or package.origin is None:
        raise InputError("this data set comes with scikit-learn; install that")
    with unpacked(Path(package.origin).parent / "datasets" / "data" / file) as stream:
        lines = stream.read().decode().splitlines()[bool(classes) :]  # A first line names them.
    rows = (Row(k, line.split(",")) for k, line in enumerate(lines))
    data = Table([*features, ""], range(len(features) + 1), choices, "sample").read(name, rows)
    image = (8, 8) if data.feature_names == _PIXELS else None
    return replace(data, class_names=classes, image_shape=image)
