"""Networks to and from files, by the file's suffix."""

from pathlib import Path

from relucert.formats.files import reading
from relucert.formats.network.json_file import read_network_json, write_network_json
from relucert.formats.network.npz_file import read_network_npz, write_network_npz
from relucert.model.errors import InputError
from relucert.model.network import Network


def load_network(source: Network | str | Path) -> Network:
    """Read a .json, .npz or .onnx file."""
    if isinstance(source, Network):
        return source
    path = Path(source)
    suffix = _suffix(path)
    if suffix == ".onnx":
        from relucert.formats.onnx import read_onnx

        return read_onnx(path)
    with reading(path):
        return read_network_json(path) if suffix == ".json" else read_network_npz(path)


def save_network(network: Network, path: str | Path) -> None:
    """Write a .json or .npz file, which is exact, or an .onnx file in float32."""
    path = Path(path)
    suffix = _suffix(path)
    if suffix == ".onnx":
        from relucert.formats.onnx.writing import write_onnx

        write_onnx(network, path, dtype="float32")
    elif suffix == ".json":
        write_network_json(network, path)
    else:
        write_network_npz(network, path)


def _suffix(path: Path) -> str:
    suffix = path.suffix.lower()
    if suffix not in (".json", ".npz", ".onnx"):
        raise InputError(f"{path}: a network file's name must end in .json, .npz or .onnx")
    return suffix
