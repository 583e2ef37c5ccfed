import gzip
import io
import json
import struct
import zipfile
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from gmpy2 import mpq
from sklearn import datasets

from relucert.formats.data.labels import match_labels
from relucert.formats.data.loading import load_data, save_data
from relucert.model.errors import InputError
from relucert.model.network import Network

FASHION = Path("/usr/share/datasets/fashion-mnist")
IMAGES = np.arange(18, dtype=np.uint8).reshape(3, 2, 3)


@pytest.mark.parametrize(
    ("name", "distance"),
    [("iris", "1/5"), ("wine", "72/25"), ("breast-cancer", "733/100"), ("digits", "7")],
)
def test_bundled_sets_are_scikit_learns(name, distance):
    data, theirs = load_data(name), getattr(datasets, f"load_{name.replace('-', '_')}")()
    assert data.separation.distance == mpq(distance)
    assert np.array_equal(np.array(data.values, dtype=float)[data.codes], theirs.data)
    assert [data.label(i) for i in range(len(data))] == list(map(str, theirs.target))
    assert list(data.feature_names) == list(theirs.feature_names)


@pytest.mark.parametrize(
    ("points", "expected"),
    [
        (np.array([[0.1], [-0.0]], dtype=np.float32), [mpq(13421773, 2**27), 0]),
        (np.array([[0.1], [2]]), [mpq(3602879701896397, 2**55), 2]),
        (np.array([[2**64 - 1], [2**64 - 2]], dtype=np.uint64), [2**64 - 1, 2**64 - 2]),
        (np.array([-128, 127], dtype=np.int8), [-128, 127]),
        (np.array([[True], [False]]), [1, 0]),
        (np.array([["0.1"], ["1/3"]]), [mpq(1, 10), mpq(1, 3)]),
        (np.matrix([[1], [2]]), [1, 2]),
        ([[2**60 + 1], [0.5]], [2**60 + 1, 0.5]),
        ([np.array([2**60 + 1]), np.array([0.5])], [2**60 + 1, 0.5]),
        ([["0.1"], [0.1]], [mpq(1, 10), mpq(0.1)]),
        ([[Fraction(1, 3)], [np.float32(0.5)]], [mpq(1, 3), 0.5]),
    ],
)
def test_arrays_keep_their_exact_values(points, expected):
    data = load_data((points, [0, 1]))
    assert [data.point(0)[0], data.point(1)[0]] == expected
    assert list(data.values) == sorted(expected)


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        ([1, 1.0, np.float64(10), 2], ["1", "1", "10", "2"]),
        (np.array([[1.0], [-0.0], [0.5], [0]]), ["1", "0", "0.5", "0"]),
        (np.array([b"a", b"b", b"a", b"A"]), ["a", "b", "a", "A"]),
        (["01", "2.0", "01", "x"], ["01", "2.0", "01", "x"]),
        (np.array([True, False, True, True]), ["True", "False", "True", "True"]),
    ],
)
def test_labels(labels, expected):
    data = load_data((range(4), labels))
    assert [data.label(i) for i in range(4)] == expected


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (([], []), "no rows"),
        (([[], []], [0, 1]), "no features"),
        ((np.array([[0, 1], [2, np.nan]]), [0, 1]), "sample 1, feature 1: nan"),
        (([[0], [float("inf")]], [0, 1]), "sample 1, feature 0: inf"),
        (([[0], [None]], [0, 1]), "sample 1, feature 0: None"),
        (([[0], [1, 2]], [0, 1]), "sample 1 has 2 features"),
        ((np.array([[1j], [2]]), [0, 1]), "real numbers"),
        ((np.ma.masked_equal([[0], [1]], 1), [0, 1]), "masked"),
        (([0, 1], [0]), "one label for each"),
        (([0, 1], np.eye(2)), "one label for each"),
        (([0, 1], [0, np.nan]), "sample 1: the label is 'nan'"),
        (([0, 1], [0, None]), "sample 1: the label is empty"),
        (([0, 1], [1, "1.0"]), "same number"),
        (([0, 1], [1, True]), "mix True"),
        (([0, 1], [1, 1.0]), "one class only"),
        (([5, 1, 5.0], list("aab")), "sample 0 and sample 2 are equal"),
        ((np.broadcast_to(0, (10**6, 10**3)), []), "past the limit"),
        (np.eye(2), r"pair \(X, y\)"),
        ("irs", "no such file.*iris"),
        (".", "cannot be read"),
    ],
)
def test_bad_sources(source, message):
    with pytest.raises(InputError, match=message):
        _ = load_data(source).separation


@pytest.mark.parametrize("positive", ["0, 2", "2.0,0", [0, "2"], np.array([0.0, 2.0])])
def test_positive(positive):
    data = load_data((range(4), [0, 1, 2, 3]), positive=positive)
    assert [data.label(i) for i in range(4)] == ["1", "0", "1", "0"]


def test_points_may_be_equal_within_the_positive_class():
    assert load_data(([0, 0, 3], list("abc")), positive="a,b").separation.distance == 3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"positive": "7"}, "'7', but the labels are '0', '1', '2'"),
        ({"positive": "0,1,2"}, "not all"),
        ({"label": "x"}, "--label needs a table"),
        ({"labels": "x"}, "IDX images only"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(InputError, match=message):
        load_data("iris", **options)


def test_labels_beside_an_array_are_refused_with_the_cause():
    with pytest.raises(InputError, match="goes with IDX images only"):
        load_data(np.eye(2), labels=np.array([0, 1]))


def test_match_labels():
    data = load_data(([0, 1], [1, 2]))

    def network(labels, inputs=1):
        layer = (np.ones((1, inputs)), [0])
        return Network.from_dense([layer], "nearest" if labels else None, labels)

    assert match_labels(data, network(["2.0", "1.0", "1"])) == [2, 0]
    for bad, message in [
        (network("12", inputs=2), "takes 2 inputs"),
        (network(""), "no decision rule"),
        (network("13"), "label '2'.*'1', '3'"),
    ]:
        with pytest.raises(InputError, match=message):
            match_labels(data, bad)


def idx(array, shape=None):
    shape = shape or array.shape
    return struct.pack(f">4B{len(shape)}I", 0, 0, 8, len(shape), *shape) + array.tobytes()


@pytest.fixture
def read_images(tmp_path):
    def read(content):
        (tmp_path / "images").write_bytes(content)
        (tmp_path / "labels").write_bytes(idx(np.array([7, 2, 7], dtype=np.uint8)))
        return load_data(tmp_path / "images", labels=tmp_path / "labels")

    return read


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_idx(read_images, pack):
    data = read_images(pack(idx(IMAGES)))
    assert (data.image_shape, data.point(1), data.label(1)) == ((2, 3), (6, 7, 8, 9, 10, 11), "2")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (idx(IMAGES)[:9], "cut short"),
        (idx(IMAGES)[:-1], "fewer"),
        (gzip.compress(idx(IMAGES) + bytes(10**6), mtime=0), "more"),
        (gzip.compress(idx(IMAGES), mtime=0)[:-9], "damaged"),
        (idx(IMAGES, (2**32 - 1,) * 3), "past the limit"),
        (idx(IMAGES[:2]), "one label for each"),
    ],
    ids=range(6),
)
def test_bad_idx(read_images, content, message):
    with pytest.raises(InputError, match=message):
        read_images(content)


@pytest.mark.skipif(not FASHION.exists(), reason="needs Debian's dataset-fashion-mnist")
def test_fashion_mnist():
    images, labels = (FASHION / f"t10k-{part}-ubyte.gz" for part in ("images-idx3", "labels-idx1"))
    assert load_data(images, labels=labels).separation.distance == 91


def test_npz_with_x_and_y_and_the_exact_form(tmp_path):
    np.savez(tmp_path / "xy.npz", x=IMAGES / 3, Y=["b", "é", "b"])
    data = load_data(tmp_path / "xy.npz")
    assert data.point(0)[1] == mpq(1 / 3)
    save_data(data, tmp_path / "exact.NPZ")
    again = load_data(tmp_path / "exact.NPZ")
    assert (again.digest, again.name, again.image_shape) == (data.digest, "xy", (2, 3))


def text(content):
    return np.frombuffer(content.encode(), dtype=np.uint8)


def header(**changes):
    fields = {"format": "relucert-data", "version": 1, "classes": ["a", "b"]}
    return text(json.dumps(fields | changes))


EXACT = {"header": header(), "values": text("1\n2"), "codes": [[0], [1]], "targets": [0, 1]}


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"data": [1]}, "needs one array X.*'data'"),
        ({"X": np.array([1, None]), "y": [0, 1]}, "pickled"),
        (EXACT | {"values": text("2\n1")}, "rise"),
        (EXACT | {"codes": [[0], [-1]]}, "'codes' has an entry outside"),
        (EXACT | {"targets": [0, 1, 1]}, "one label for each"),
        (EXACT | {"targets": [0, 0]}, "each must have a sample"),
        (EXACT | {"header": header(version=2)}, "version is 2"),
        (EXACT | {"header": header(image_shape=[1, 1, 1])}, "image_shape"),
    ],
)
def test_bad_npz(tmp_path, arrays, message):
    np.savez(tmp_path / "bad.npz", **arrays)
    with pytest.raises(InputError, match=message):
        load_data(tmp_path / "bad.npz")


@pytest.mark.parametrize(("size", "message"), [(10**12, "past the limit"), (10**8, "damaged")])
def test_an_array_is_measured_before_it_is_unpacked(tmp_path, size, message):
    start = io.BytesIO()
    stated = {"descr": "<f8", "fortran_order": False, "shape": (size,)}
    np.lib.format.write_array_header_1_0(start, stated)
    with zipfile.ZipFile(tmp_path / "bomb.npz", "w") as archive:
        for name in ("X.npy", "y.npy"):
            archive.writestr(name, start.getvalue())
    with pytest.raises(InputError, match=message):
        load_data(tmp_path / "bomb.npz")
