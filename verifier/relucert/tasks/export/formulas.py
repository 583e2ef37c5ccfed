"""Each ball's question as a file for any other solver."""

import operator
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from relucert.formats.data.loading import DataSource, load_data
from relucert.formats.files import located
from relucert.model.errors import InputError
from relucert.model.network import Network
from relucert.model.settings import Presolve
from relucert.plugins import load_encoding
from relucert.presolve.flatten import collector_paused
from relucert.presolve.slice import Slice
from relucert.prover.box_prover import box_provers
from relucert.prover.protocols import Encoding
from relucert.prover.smt_lib import smt_text
from relucert.runner.progress import stage
from relucert.tasks.build import DEFAULT_RADIUS
from relucert.tasks.export.folder import Export, drafting, replaceable_files
from relucert.tasks.export.margin_model import margin_model
from relucert.tasks.export.milp_files import WRITERS
from relucert.tasks.export.subject import Subject, quoted, require_closed
from relucert.tasks.space import Clip, Scale, checked_space

FORMATS = ("smt2", *WRITERS)
LEVELS = (Presolve.NONE, Presolve.SLICE, Presolve.FULL)
#: Parameters times balls, when every file holds the whole network. That is a few GB of text.
MAX_WHOLE_PARAMETERS = 50_000_000

_SMT_READING = "unsat: the label holds on the whole ball. sat: it fails at the model's inputs."
_MILP_READING = (
    "The optimum is the ball's least margin, and the label holds on the whole ball if it is "
    "positive. A floating-point solver's optimum is not a proof, and 'infeasible' is its error."
)
_ROUNDED = (
    "numbers were rounded to doubles. The rows were loosened to match, so a positive optimum "
    "still means robust, but the optimum may be below the true margin; smt2 is exact"
)
_BADLY_SCALED = (
    "the magnitudes are ones that floating-point solvers drop, refuse or get wrong; "
    "do not trust such a solver's answer, and prefer smt2"
)


def export_formulas(
    data: DataSource,
    out: str | Path,
    *,
    format: str = "smt2",
    encoding: str | None = None,
    construction: object = None,
    network: Network | str | Path | None = None,
    radius: object = DEFAULT_RADIUS,
    clip: Clip = None,
    scale: Scale = None,
    presolve: str = "slice",
    balls: Iterable[int] | None = None,
    progress: bool = False,
) -> Export:
    """Write one smt2, lp, mps or pyomo file for each ball, and manifest.json. Nothing is solved.

    With `presolve` none a file holds every neuron; with slice or full, what that level leaves.
    `balls` are the indices of the samples to write, all by default. The `encoding` is smt for smt2
    and big-m for the others, unless one is named.
    """
    if format not in FORMATS:
        raise InputError(f"the format must be one of {', '.join(FORMATS)}, not {format!r}")
    if presolve not in LEVELS:
        raise InputError(f"--presolve must be one of {', '.join(LEVELS)}, not {presolve!r}")
    if encoding is None:
        encoding = "big-m" if format in WRITERS else "smt"
    encoder = load_encoding(encoding)
    if format in WRITERS and not encoder.is_milp:
        raise InputError(
            f"{format} holds a MILP, and the encoding '{encoding}' is not one; "
            "use --encoding big-m or hull, or --format smt2"
        )
    folder, level = Path(out), Presolve(presolve)
    require_closed(radius)
    replaceable_files(folder)
    samples = load_data(data)
    indices = _chosen(balls, len(samples))
    space = checked_space(samples, clip, scale)
    subject = Subject.of(samples, space, construction, network, radius, progress)
    if level is Presolve.NONE:
        _check_whole_size(len(indices), subject.network.size.parameters)
    suffix = "py" if format == "pyomo" else format
    parts = _slices(subject, indices, level, progress)
    entries = []
    with drafting(folder) as draft, stage("writing balls", len(indices), progress) as tick:
        for index, part in zip(indices, parts, strict=True):
            with located(f"sample {index}"), collector_paused():
                text, ball = _formula(subject, index, part, encoder, format)
            name = f"ball_{index:0{len(str(len(subject.data) - 1))}}.{suffix}"
            draft.write(name, text)
            entries.append({"file": name, **ball})
            tick()
        return draft.publish(
            {
                "kind": format,
                **subject.description(),
                "presolve": level.value,
                "encoding": encoding,
                "reading": _MILP_READING if format in WRITERS else _SMT_READING,
                "inputs": [f"v{j}" for j in range(subject.data.features)],
                "warnings": _warnings(entries),
                "balls": entries,
            }
        )


def _chosen(balls: Iterable[int] | None, samples: int) -> list[int]:
    indices = sorted(set(map(operator.index, range(samples) if balls is None else balls)))
    if not indices or indices[0] < 0 or indices[-1] >= samples:
        raise InputError(f"--balls must name samples between 0 and {samples - 1}")
    return indices


def _check_whole_size(balls: int, parameters: int) -> None:
    if balls * parameters > MAX_WHOLE_PARAMETERS:
        raise InputError(
            f"{balls:,} files of {parameters:,} parameters each are past the limit of "
            f"{MAX_WHOLE_PARAMETERS:,} in all; use --presolve slice, or choose some with --balls"
        )


def _slices(
    subject: Subject, indices: Sequence[int], level: Presolve, progress: bool
) -> Iterator[Slice]:
    """What `certify` would give its solver, with all inputs kept so that a model names a point."""
    job = subject.problem(level).job(progress=progress)
    inputs = tuple(range(subject.data.features))
    queries = [job.tasks[index].query for index in indices]
    for query, box in zip(queries, box_provers(job.prover, [q.box for q in queries]), strict=True):
        part = box.simplified(query) if level is Presolve.FULL else box.unsimplified(query)
        assert part is not None
        yield replace(part, free=inputs)


def _formula(
    subject: Subject, index: int, part: Slice, encoding: Encoding, format: str
) -> tuple[str, dict[str, Any]]:
    """The file's text, and its entry in the manifest."""
    label = subject.data.label(index)
    ball = {"index": index, "label": label, "open_units": part.open_units}
    comments = [
        f"relucert: the ball of sample {index}",
        f"data: {quoted(subject.data.name)}",
        f"label: {quoted(label)}",
        f"network: {quoted(subject.source)}",
        f"The inputs are v0 to v{subject.data.features - 1}.",
    ]
    if format not in WRITERS:
        header = "".join(f"; {comment}\n" for comment in (*comments, _SMT_READING))
        body = smt_text(encoding.encode(part), part.cases)
        text = f"{header}(set-logic QF_LRA)\n{body}(check-sat)\n"
        return text, {**ball, "robust_if": "unsat", "exact": True, "badly_scaled": False}
    model = margin_model(part, encoding)
    zero_is_enough = part.cases[0][0].strict
    flags = {"exact": model.is_exact, "badly_scaled": model.is_badly_scaled}
    comments += [_MILP_READING, *["For this label an optimum of 0 is enough."] * zero_is_enough]
    comments += [f"Warning: {text}." for text, _ in _concerns([flags])]
    text = WRITERS[format](model, comments)
    return text, {**ball, "robust_if": "optimum >= 0" if zero_is_enough else "optimum > 0", **flags}


def _concerns(balls: Sequence[dict[str, Any]]) -> list[tuple[str, int]]:
    counts = {
        _ROUNDED: sum(not ball["exact"] for ball in balls),
        _BADLY_SCALED: sum(ball["badly_scaled"] for ball in balls),
    }
    return [(text, count) for text, count in counts.items() if count]


def _warnings(balls: Sequence[dict[str, Any]]) -> list[str]:
    return [f"in {count:,} of {len(balls):,} files {text}" for text, count in _concerns(balls)]
