"""Networks to and from files, by the file's suffix."""

from dataclasses import replace
from pathlib import Path

from relucert.formats.files import reading
from relucert.formats.network.json_file import read_network_json, write_network_json
from relucert.formats.network.nnet_file import read_nnet
from relucert.formats.network.npz_file import read_network_npz, write_network_npz
from relucert.formats.onnx import read_onnx
from relucert.formats.onnx.writing import write_onnx
from relucert.model.decision import Decision
from relucert.model.errors import InputError
from relucert.model.network import Network

_READERS = {".json": read_network_json, ".npz": read_network_npz, ".nnet": read_nnet}


def file_kind(source: object) -> str | None:
    """The suffix in lower case, or the one before .gz. None for what is no file's name."""
    if not isinstance(source, str | Path):
        return None
    return Path(Path(source).name.lower().removesuffix(".gz")).suffix


def load_network(source: Network | str | Path) -> Network:
    """Read an .npz file, or a .json, .onnx or .nnet file that may be gzipped."""
    if isinstance(source, Network):
        return source
    path, kind = Path(source), file_kind(source)
    if kind == ".onnx":
        return read_onnx(path)
    with reading(path):
        if kind not in _READERS:
            raise InputError("a network file's name must end in .json, .npz, .onnx or .nnet")
        return _READERS[kind](path)


def load_classifier(source: Network | str | Path) -> Network:
    """Likewise. One output of a format that names no rule is the logit of class 1 against 0."""
    network = load_network(source)
    if network.decision is None and file_kind(source) in (".onnx", ".nnet"):
        decision, labels = Decision.of_scores(network.outputs)
        return replace(network, decision=decision, labels=labels)
    return network


def save_network(network: Network, path: str | Path) -> None:
    """Write a .json or .npz file, which is exact, or an .onnx file in float32."""
    path = Path(path)
    match path.suffix.lower():
        case ".onnx":
            write_onnx(network, path, dtype="float32")
        case ".json":
            write_network_json(network, path)
        case ".npz":
            write_network_npz(network, path)
        case _:
            raise InputError(f"{path}: a network file's name must end in .json, .npz or .onnx")
