"""A run as plain JSON values. docs/report.schema.json describes every key."""

import platform
from importlib import metadata
from pathlib import Path
from typing import Any

from gmpy2 import mpq

from relucert.formats.files import file_sha256
from relucert.model.balls import Space
from relucert.model.dataset import DataSet
from relucert.model.query import Point
from relucert.model.radii import Radii
from relucert.model.results import BallResult, PromiseCheck, Run
from relucert.reports.findings import closers, least_margin, verdict_counts

FORMAT = "relucert-report"
#: Plain closed balls are written as version 1, whose readers would misread any others.
VERSIONS = (1, 2)

#: What `check` cannot confirm. A dot leads into an object, or into each object of a list.
UNCHECKED = (
    "float32_radius", "closed_by", "settings", "command", "versions", "seconds",
    "data.name", "data.class_names", "data.left_out", "data.digest", "data.source_sha256",
    "network.source", "network.source_sha256", "network.digest", "network.rounding",
    "balls.row", "balls.open_units", "balls.closed_by", "balls.confirmed_by", "balls.reason",
    "balls.seconds",
)  # fmt: skip

CERTIFICATE_FILES = ("network.*", "data.npz", "property.json", "proof.jsonl")
LIBRARIES = (
    "numpy", "gmpy2", "numba", "z3-solver", "highspy", "gurobipy", "pyomo", "onnx", "onnxruntime",
)  # fmt: skip


def run_document(run: Run, folder: Path | str | None = None) -> dict[str, Any]:
    """What `certify --json` prints. With the run's folder, `files` holds its files' hashes."""
    margin, closest = least_margin(run), run.space.separation(run.data)
    mislabelled = run.mislabelled
    return {
        "format": FORMAT,
        "version": VERSIONS[run.is_open or run.space != Space()],
        "verdict": run.verdict.value,
        "covers": "float32" if run.settings.float32 else "real",
        "separation": number(closest and closest.distance),
        "closest_pair": closest and list(map(int, closest.pair)),
        **describe_balls(run.radius, run.space, run.is_open),
        "float32_radius": number(run.float32_radius),
        "margin": None if margin is None else str(margin.value),
        "margin_is_exact": margin is not None and margin.exact,
        "counts": verdict_counts(run),
        "mislabelled": None if mislabelled is None else len(mislabelled),
        "closed_by": dict(closers(run)),
        "data": describe_data(run.data),
        "network": _network(run),
        "promises": [_promise(promise) for promise in run.promises],
        "settings": _settings(run),
        "command": list(run.command),
        "versions": versions(),
        "files": None if folder is None else file_hashes(Path(folder)),
        "seconds": run.seconds,
        "unchecked": list(UNCHECKED),
        "balls": [_ball(run.data, ball) for ball in run.balls],
    }


def describe_balls(radius: mpq, space: Space, is_open: bool) -> dict[str, Any]:
    return {"radius": str(radius), "open": is_open, **describe_space(space)}


def describe_space(space: Space) -> dict[str, Any]:
    return {**dict.fromkeys(vars(space)), **space.fields}


def versions() -> dict[str, str | None]:
    found = {name: _installed(name) for name in LIBRARIES}
    return {"relucert": _installed("relucert"), "python": platform.python_version(), **found}


def _installed(name: str) -> str | None:
    try:
        return metadata.version(name)
    except metadata.PackageNotFoundError:
        return None


def file_hashes(folder: Path) -> list[dict[str, str]]:
    paths = (path for pattern in CERTIFICATE_FILES for path in sorted(folder.glob(pattern)))
    return [{"name": path.name, "sha256": sha} for path in paths if (sha := file_sha256(path))]


def number(value: mpq | int | None) -> str | None:
    return None if value is None else str(value)


def point(point: Point | None) -> list[str] | None:
    return None if point is None else list(map(str, point))


def describe_data(data: DataSet) -> dict[str, Any]:
    return {
        "name": data.name,
        "samples": len(data),
        "features": data.features,
        "classes": list(data.classes),
        "class_names": list(data.class_names or data.classes),
        "left_out": [
            {"reason": part.reason, "rows": list(part.rows), "columns": list(part.columns)}
            for part in data.left_out
        ],
        "digest": data.digest,
        "source_sha256": data.source_sha256,
    }


def describe_network(result: Run | Radii) -> dict[str, Any]:
    return {
        "source": result.source,
        "source_sha256": result.source_sha256,
        **vars(result.network.size),
        "digest": result.network.digest,
        "rounding": result.network.rounding,
    }


def _network(run: Run) -> dict[str, Any]:
    network = run.network
    rule = network.decision and network.decision.value
    return describe_network(run) | {
        "relus": network.relus,
        "decision": rule,
        "labels": list(network.labels),
    }


def _promise(promise: PromiseCheck) -> dict[str, Any]:
    return {
        "name": promise.name,
        "promised": str(promise.promised),
        "measured": number(promise.measured),
        "kept": None if promise.measured is None else bool(promise.kept),
    }


def _settings(run: Run) -> dict[str, Any]:
    settings = run.settings
    return {
        **settings.solver_choice,
        "presolve": str(settings.presolve),
        "exact_margin": settings.exact_margin,
        "float32": settings.float32,
        # JSON has no infinity.
        "timeout": settings.timeout if settings.timeout < float("inf") else None,
    }


def _ball(data: DataSet, ball: BallResult) -> dict[str, Any]:
    return {
        "index": ball.index,
        "row": data.rows[ball.index] if data.rows else None,
        "label": ball.label,
        "verdict": ball.verdict.value,
        "margin": number(ball.margin),
        "worst_point": point(ball.worst_point),
        "witness": point(ball.witness),
        "found_label": ball.found_label,
        "open_units": ball.open_units,
        "closed_by": ball.closed_by,
        "confirmed_by": ball.confirmed_by,
        "reason": ball.reason,
        "seconds": ball.seconds,
    }
