"""A VNN-COMP benchmark with proved answers: plain balls, and balls that hide a narrow fault."""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from random import Random
from typing import Any

from gmpy2 import mpq

from relucert.formats.data.loading import DataSource, load_data
from relucert.formats.files import located
from relucert.formats.onnx.writing import loading_warnings, write_onnx
from relucert.model.dataset import DataSet
from relucert.model.deadline import Deadline
from relucert.model.errors import InputError, UndecidedError
from relucert.model.float_weights import round_weights
from relucert.model.network import Network
from relucert.model.rationals import exact
from relucert.runner.progress import stage
from relucert.tasks.build import DEFAULT_RADIUS
from relucert.tasks.export.folder import Draft, Export, drafting, replaceable_files
from relucert.tasks.export.subject import Subject, require_closed
from relucert.tasks.settings import preparation
from relucert.tasks.space import Clip, Scale, checked_space
from relucert.tasks.verify import DEFAULT_SECONDS

DEFAULT_INSTANCES = 20
DEFAULT_FAULT_WIDTH = "0.1%"

_READING = (
    "unsat: no real input meets the VNN-LIB file's assertions, in real arithmetic on the ONNX "
    "file's float32 weights. sat: the witness meets them."
)


def export_benchmark(
    data: DataSource,
    out: str | Path,
    *,
    construction: object = None,
    network: Network | str | Path | None = None,
    radius: object = DEFAULT_RADIUS,
    clip: Clip = None,
    scale: Scale = None,
    samples: int | None = None,
    instances: int | None = None,
    faults: int | None = None,
    fault_width: object = DEFAULT_FAULT_WIDTH,
    seed: int = 0,
    timeout: float | None = None,
    progress: bool = False,
) -> Export:
    """Write ONNX and VNN-LIB files, instances.csv, the answers and manifest.json.

    The construction memorizes `samples` random samples (all by default), and a radius in % refers
    to their λ. Each of the `instances` is another ball. `faults` of them (half by default) hold a
    fault, whose width is a share of the ball's. An instance that stays unknown is left out.
    """
    folder, width, random = Path(out), _share(fault_width), Random(seed)
    Deadline.of(timeout)
    if samples is not None and network is not None:
        raise InputError("--samples sizes a construction; with a network, use --instances")
    require_closed(radius)
    replaceable_files(folder)
    whole = load_data(data)
    rows = _choose_rows(whole, _count("samples", samples, len(whole), 2, len(whole)), random)
    instances = _count("instances", instances, min(DEFAULT_INSTANCES, len(rows)), 1, len(rows))
    faults = _count("faults", faults, instances // 2, 0, instances)
    part, space = whole.subset(rows), checked_space(whole, clip, scale)
    preparing = preparation(timeout, instances)
    subject = Subject.of(part, space, construction, network, radius, progress, preparing)
    if faults and not subject.radius:
        raise InputError("a ball of radius 0 has no room for a fault; give --faults 0")
    subject = replace(subject, network=round_weights(subject.network, "float32"))
    balls = random.sample(range(len(rows)), instances)
    faulty = set(random.sample(balls, faults))
    plan = [(ball, width if ball in faulty else None) for ball in balls]
    with drafting(folder) as draft:
        entries = _write_instances(draft, subject, plan, random, timeout, progress)
        entries = [{**entry, "index": rows[entry["index"]]} for entry in entries]
        kept = [entry for entry in entries if "answer" in entry]
        left_out = [entry for entry in entries if "answer" not in entry]
        _write_lists(draft, kept, math.ceil(timeout or DEFAULT_SECONDS))
        return draft.publish(
            {
                "kind": "vnncomp",
                **subject.description(),
                "seed": seed,
                "samples": rows,
                "fault_width": str(width),
                "reading": _READING,
                "inputs": [f"X_{j}" for j in range(whole.features)],
                "warnings": loading_warnings(subject.network) + _warnings(kept, left_out),
                "instances": kept,
                "left_out": left_out,
            }
        )


def _share(width: object) -> mpq:
    with located("--fault-width"):
        is_percent = isinstance(width, str) and width.strip().endswith("%")
        share = exact(str(width).strip()[:-1]) / 100 if is_percent else exact(width)
        if not 0 < share < 1:
            raise InputError(f"{width} is not a share of the ball between 0 and 1, such as 0.1%")
    return share


def _count(option: str, given: int | None, default: int, least: int, most: int) -> int:
    if given is not None and not least <= given <= most:
        raise InputError(f"--{option} must be between {least} and {most:,} here, not {given}")
    return default if given is None else given


def _choose_rows(data: DataSet, count: int, random: Random) -> list[int]:
    """Random samples, of two classes at least if the data has them."""
    first, *others = random.sample(range(len(data)), len(data))
    second = [row for row in others if data.targets[row] != data.targets[first]][:1]
    return sorted([first, *second, *(row for row in others if row not in second)][:count])


def _write_instances(
    draft: Draft,
    subject: Subject,
    plan: Sequence[tuple[int, mpq | None]],
    random: Random,
    timeout: float | None,
    progress: bool,
) -> list[dict[str, Any]]:
    """`plan` has each instance's sample, and its fault's width if it gets one."""
    from relucert.tasks.export.instances import PLAIN_NETWORK, Instance

    write_onnx(subject.network, draft.path(PLAIN_NETWORK), "float32")
    tasks = subject.problem()
    entries = []
    with stage("deciding instances", len(plan), progress) as tick:
        for number, (index, width) in enumerate(plan):
            name = str(number).zfill(len(str(len(plan) - 1)))
            instance = Instance(draft, subject.network, tasks[index].query, name)
            try:
                found = instance.plain(timeout) if width is None else instance.faulty(width, random)
            except UndecidedError as error:
                instance.discard()
                found = {"reason": str(error)}
            entries.append({"index": index, "label": subject.data.label(index), **found})
            tick()
    return entries


def _write_lists(draft: Draft, kept: Sequence[dict[str, Any]], seconds: int) -> None:
    """The competition's scripts would take a fourth column for a part of the time limit."""
    draft.write("instances.csv", "".join(f"{e['onnx']},{e['vnnlib']},{seconds}\n" for e in kept))
    answers = (f"../{e['onnx']},../{e['vnnlib']},{seconds},{e['answer']}\n" for e in kept)
    draft.write("answers/instances.csv", "".join(answers))


def _warnings(kept: Sequence[dict[str, Any]], left_out: Sequence[dict[str, Any]]) -> list[str]:
    counts = {
        "are sat with no planted fault: the float32 network itself fails there": sum(
            entry["answer"] == "sat" and not entry["fault"] for entry in kept
        ),
        "are sat in real arithmetic, by a witness that onnxruntime does not confirm": sum(
            entry["replays_in_onnxruntime"] is False for entry in kept
        ),
        "have a face with no finite decimal, which was moved; the answers are for the files": sum(
            not entry["box_is_ball"] for entry in kept
        ),
    }
    found = [f"{n:,} of {len(kept):,} instances {text}" for text, n in counts.items() if n]
    return found + [f"sample {e['index']} was left out: {e['reason']}" for e in left_out]
