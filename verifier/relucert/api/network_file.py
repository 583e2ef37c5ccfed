"""`relucert build`: a construction's network in a file, and what holds for that file."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gmpy2 import mpq

from relucert.formats.data.loading import DataSource, load_data
from relucert.formats.network.loading import save_network
from relucert.formats.onnx.writing import loading_warnings, write_onnx
from relucert.model.balls import Space
from relucert.model.display import Result
from relucert.model.errors import InputError
from relucert.model.float_weights import FloatType, round_weights
from relucert.model.network import Network
from relucert.model.results import Run
from relucert.reports.document import describe_balls, run_document
from relucert.tasks.build import DEFAULT_RADIUS, Subject
from relucert.tasks.certify import certify
from relucert.tasks.space import Clip, Scale, checked_space

_EXACT_SUFFIXES = (".json", ".npz")
_ROUNDED_SUFFIX = ".onnx"


@dataclass(frozen=True)
class BuiltFile(Result):
    """`network` is what the file holds. An exact file has no `dtype`, and needs no new `run`."""

    path: Path
    construction: str
    separation: mpq
    radius: mpq
    network: Network
    dtype: FloatType | None = None
    #: The certification of the rounded weights, in real arithmetic.
    run: Run | None = None
    space: Space = Space()  # noqa: RUF009
    is_open: bool = False

    @property
    def warnings(self) -> tuple[str, ...]:
        return tuple(loading_warnings(self.network, self.dtype)) if self.dtype else ()

    def document(self) -> dict[str, Any]:
        return {
            "format": "relucert-build",
            "version": 1,
            "file": str(self.path),
            "construction": self.construction,
            "separation": str(self.separation),
            **describe_balls(self.radius, self.space, self.is_open),
            "network": dict(vars(self.network.size)),
            "dtype": self.dtype,
            "warnings": list(self.warnings),
            "verdict": self.run and self.run.verdict.value,
            "report": self.run and run_document(self.run),
        }


def build_file(
    data: DataSource,
    out: str | Path,
    *,
    construction: object = None,
    radius: object = DEFAULT_RADIUS,
    clip: Clip = None,
    scale: Scale = None,
    dtype: FloatType | None = None,
    jobs: int | None = None,
    timeout: float | None = None,
    progress: bool = False,
) -> BuiltFile:
    """Write the network as exact .json or .npz, or as .onnx in float32 (the default) or float64.

    Rounded weights are certified again. The file is written first, whatever the verdict will be.
    """
    path = Path(out)
    dtype = _weight_type(path, dtype)
    _check_place(path)
    samples = load_data(data)
    space = checked_space(samples, clip, scale)
    subject = Subject.of(samples, space, construction, None, radius, progress)
    network, mu, run = subject.network, subject.radius, None
    if dtype is None:
        save_network(network, path)
    else:
        network = round_weights(network, dtype)
        write_onnx(network, path, dtype)
        run = certify(
            samples,
            network=network,
            radius=radius if subject.is_open else mu,
            clip=space.clip,
            scale=space.units,
            jobs=jobs,
            timeout=timeout,
            progress=progress,
        )
    separation = space.scaled(samples).separation.distance
    return BuiltFile(
        path, subject.source, separation, mu, network, dtype, run, space, subject.is_open
    )


def _weight_type(path: Path, dtype: FloatType | None) -> FloatType | None:
    suffix = path.suffix.lower()
    if suffix not in (*_EXACT_SUFFIXES, _ROUNDED_SUFFIX):
        raise InputError(f"{path}: the name after --out must end in .json, .npz or .onnx")
    if dtype not in (None, "float32", "float64"):
        raise InputError(f"--dtype must be float32 or float64, not {dtype!r}")
    if suffix == _ROUNDED_SUFFIX:
        return dtype or "float32"
    if dtype is not None:
        raise InputError(f"{path}: a {suffix} file is exact; drop --dtype, or write .onnx")
    return None


def _check_place(path: Path) -> None:
    if path.is_dir():
        raise InputError(f"{path} is a folder; give --out a file's name")
    if not path.parent.is_dir():
        raise InputError(f"{path}: there is no folder {path.parent}; make it, or change --out")
