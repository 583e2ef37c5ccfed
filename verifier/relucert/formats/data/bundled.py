"""The four data sets that come with scikit-learn, as the decimals that its files spell."""

from dataclasses import replace
from importlib.metadata import distribution
from pathlib import Path

from relucert.formats.data.table import Choices, Row, Table
from relucert.formats.text import unpacked
from relucert.model.dataset import DataSet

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
    choices.refuse("label", "labels")
    file, features, classes = BUNDLED[name]
    # Importing scikit-learn costs a second, and its loaders round to floats.
    path = distribution("scikit-learn").locate_file(f"sklearn/datasets/data/{file}")
    with unpacked(Path(str(path))) as stream:
        lines = stream.read().decode().splitlines()[bool(classes) :]  # A first line names them.
    rows = (Row(k, line.split(",")) for k, line in enumerate(lines))
    data = Table(features, range(len(features)), choices, "sample").read(name, rows)
    image = (8, 8) if data.feature_names == _PIXELS else None
    return replace(data, class_names=classes, image_shape=image)
