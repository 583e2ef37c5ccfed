"""What `verify` is given: a network and a property, read and fitted to each other."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from relucert.formats.files import located
from relucert.formats.network.loading import file_kind, load_network
from relucert.formats.onnx import read_scores
from relucert.formats.onnx.ending import Ending
from relucert.formats.property_json import load_property
from relucert.formats.vnnlib import VnnlibFile, match_tensors, read_vnnlib, result_text
from relucert.model.deadline import watched
from relucert.model.errors import InputError
from relucert.model.network import Network
from relucert.model.query import Box, Point, Property, Query
from relucert.model.rationals import ZERO
from relucert.tasks.polytopes import with_implied_bounds

# From this many boxes with the same cases on, the one box around them is worth a try.
_MANY_BOXES = 256


@dataclass(frozen=True)
class Instance:
    network: Network
    #: The property as given, on the file's own outputs.
    stated: Property
    #: On the network's outputs, a witness of `narrow` is one of `stated`, and a proof of `wide`
    #: proves it. They are one object unless a logarithm had to be enclosed.
    narrow: Property
    wide: Property
    file: VnnlibFile | None
    onnx_path: str | None
    ending: Ending | None

    def runnable(self) -> Any:
        """The ONNX file as onnxruntime takes it, which is not gzipped."""
        from relucert.formats.onnx.loading import load_model

        path = Path(str(self.onnx_path))
        return load_model(path) if path.suffix.lower() == ".gz" else self.onnx_path

    def hull(self) -> Property | None:
        """One query whose proof proves the many of `wide`, if there is such a one."""
        queries = self.wide.queries
        if len(queries) < _MANY_BOXES or any(q.cases != queries[0].cases for q in watched(queries)):
            return None
        around = Query(hull_of(self.wide), queries[0].cases)
        return replace(self.wide, queries=(around,))

    def notes(self, claim: Property) -> tuple[str, ...]:
        """How the network and this claim, which a certificate holds, differ from the files."""
        notes = [self.network.rounding] if self.network.rounding else []
        if self.ending:
            node = self.ending.node
            notes.append(
                f"the exact outputs are the scores that go into {node.operator} {node.name!r}, "
                "and the property is restated on them"
            )
        if any(a.box != b.box for a, b in zip(self.stated.queries, self.wide.queries, strict=True)):
            notes.append("inputs that only linear constraints bound got the bounds that they imply")
        if len(claim.queries) < len(self.wide.queries):
            notes.append(f"the proof is for one box around the {len(self.wide.queries):,} given")
        return tuple(notes)

    def result_text(self, status: str, x: Point | None, y: Point | None, is_exact: bool) -> str:
        """VNN-COMP's result file. Exact outputs are scores, and any others the file's own."""
        if self.file is None:
            return f"{status}\n"
        if self.ending and y and is_exact:
            y = self.ending.results(y)
        return result_text(self.file, status, x, y)


def hull_of(claim: Property) -> Box:
    return Box.hull([query.box for query in claim.queries])


def read_property(source: Property | str | Path) -> tuple[Property, VnnlibFile | None]:
    if isinstance(source, Property):
        return source, None
    if file_kind(source) == ".json":
        return load_property(source), None
    file = read_vnnlib(source)
    return file.property, file


def load_instance(
    source: Network | str | Path, stated: Property, file: VnnlibFile | None
) -> Instance:
    if not stated.queries:
        # The bounds on the inputs contradict each other, which leaves no case to meet.
        origin = (ZERO,) * stated.inputs
        stated = replace(stated, queries=(Query(Box(origin, origin), ()),))
    path = Path(str(source)) if file_kind(source) == ".onnx" else None
    network, ending = read_scores(path) if path else (load_network(source), None)
    if (network.inputs, network.outputs) != (stated.inputs, stated.outputs):
        raise InputError(
            f"the property has {stated.inputs} inputs and {stated.outputs} outputs, but the "
            f"network has {network.inputs} and {network.outputs}"
        )
    if path and file and file.version != "1.0":
        from relucert.formats.onnx.loading import declared_shapes

        inputs, outputs = declared_shapes(path)
        match_tensors(file.inputs, inputs, "input")
        match_tensors(file.outputs, outputs, "output")
    boxed = with_implied_bounds(stated)
    with located(path):
        narrow, wide = (ending.on_scores(boxed, w) if ending else boxed for w in (False, True))
    return Instance(
        network,
        stated,
        wide if narrow == wide else narrow,
        wide,
        file,
        str(path) if path else None,
        ending,
    )
