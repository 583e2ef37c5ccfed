import gzip

import pytest
from gmpy2 import mpq

from relucert import Decision, InputError, load_network, save_network
from relucert.formats.network.loading import load_classifier

NNET = """// Two inputs, two hidden neurons and one output
2,2,1,2,
2,2,1,
0,
0.0,-1.0,
10.0,1.0,
5.0,0.0,7.5,
3.0,2.0,0.1,
1.0,1.0,
-1.00000e+00,0.1,
0.0,
0.5,
1.0,-2.0,
0.25,
"""


def by_hand(a, b):
    u, v = (mpq(min(max(a, 0), 10)) - 5) / 3, mpq(min(max(b, -1), 1)) / 2
    return (max(u + v, 0) - 2 * max(v / 10 - u + mpq(1, 2), 0) + mpq(1, 4)) / 10 + mpq(15, 2)


@pytest.mark.parametrize(
    "text", [NNET, NNET.replace(",\n", "\r\n\r\n"), "\ufeff" + NNET.replace(",", ", ")], ids=len
)
def test_inputs_are_clipped_and_normalised_exactly(text, tmp_path):
    (tmp_path / "a.nnet").write_bytes(text.encode())
    network = load_network(tmp_path / "a.nnet")
    for point in [(6, 0), (1, mpq(1, 3)), (-4, 7), (12, -3)]:
        assert network.evaluate(point) == (by_hand(*point),)
    assert load_classifier(tmp_path / "a.nnet").decision is Decision.POSITIVE


@pytest.mark.parametrize("name", ["a.nnet", "a.json", "a.onnx"])
def test_gzipped_networks(name, tmp_path):
    (tmp_path / "a.nnet").write_text(NNET)
    if name != "a.nnet":
        save_network(load_network(tmp_path / "a.nnet"), tmp_path / name)
    packed, content = tmp_path / f"{name}.GZ", gzip.compress((tmp_path / name).read_bytes())
    packed.write_bytes(content)
    assert load_network(packed).digest == load_network(tmp_path / name).digest
    packed.write_bytes(content[:-12])
    with pytest.raises(InputError, match="damaged"):
        load_network(packed)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("0.25,\n", "", "ends before a bias of layer 1"),
        ("0.25,\n", "0.25,\n1,\n", "line 15: numbers follow"),
        ("1.0,-2.0,", "1.0,", "line 13: expected weights of layer 1, which is 2 numbers, not 1"),
        ("0.5,", "nan,", "line 12: 'nan' is not a finite number"),
        ("2,2,1,\n", "2,2.5,1,\n", "line 3: sizes are whole"),
        ("2,2,1,\n", "3,2,1,\n", "line 3: the sizes are not the header's"),
        ("10.0,1.0", "10.0,-2", "line 6: a maximum is below"),
        ("3.0,2.0", "3.0,0", "line 8: an input's range is zero"),
    ],
)
def test_refusals(old, new, message, tmp_path):
    (tmp_path / "a.nnet").write_text(NNET.replace(old, new))
    with pytest.raises(InputError, match=f"a.nnet: .*{message}"):
        load_network(tmp_path / "a.nnet")
