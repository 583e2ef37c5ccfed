"""report.json is no evidence. Each key must say what was established, or is named as unchecked.

An expected value is a plain value, an exact number, an object or list of such, or a test.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

from relucert_check import parsing
from relucert_check.claims import Bounds, Run
from relucert_check.errors import CheckError, require, show, within
from relucert_check.established import Established
from relucert_check.exact import HALF, INF, ZERO, End, Q, is_finite
from relucert_check.network import Network
from relucert_check.parsing import Folder, end, items, number
from relucert_check.proof import Entry
from relucert_check.subjects import failure_cases

FILE = "report.json"
Document = dict[str, Any]
_SUBJECTS = {"balls": " and the data", "radii": " and the data", "property": " and the property"}


def read_report(files: Folder) -> Document:
    if not files.has(FILE):
        return {}
    with within(FILE):
        report = parsing.parse_json(files.read(FILE, parsing.MAX_TEXT))
        require(isinstance(report, dict), "is not a JSON object")
    return dict(report)


def compare_report(run: Run, report: Document, expected: Document) -> list[str]:
    """Returns all that the folder states and that was not checked, in words."""
    left: dict[str, None] = {}
    with within(FILE):
        _compare({k: v for k, v in report.items() if k != "unchecked"}, expected, "", left)
        marked = parsing.names(report.get("unchecked", [*left]), "unchecked")
        for key in left.keys() - set(marked):
            raise CheckError(f"{show(key)} cannot be confirmed, and is not in the list 'unchecked'")
    subject = _SUBJECTS.get(run.proof.header["claim"], "")
    unchecked = [f"that the folder's files are the network{subject} that you mean"]
    if left:
        unchecked.append(f"in {FILE}, {_listed(left)}")
    if report.get("arithmetic", "real") != "real" and not run.proof.header.get("float32"):
        unchecked.append("the answer in the float type that the query declares")
    names = sorted(path.name for path in run.files.path.iterdir())
    if others := [name for name in names if name not in run.files.sha256 and name[0] != "."]:
        unchecked.append(f"the other files, {_listed(others)}")
    return unchecked


def _listed(names: Iterable[str]) -> str:
    return ", ".join(name if name.isprintable() else show(name) for name in names)


def _compare(stated: Any, expected: Any, path: str, left: dict[str, None]) -> None:
    """Adds to `left` each key that has a value and no expectation."""
    if isinstance(expected, dict):
        require(isinstance(stated, dict), f"'{path}' is not a JSON object")
        for key, value in stated.items():
            inner = f"{path}.{key}" if path else key
            if key in expected:
                _compare(value, expected[key], inner, left)
            elif value is not None:
                left[inner] = None
    elif isinstance(expected, list):
        for i, pair in enumerate(zip(items(stated, path, len(expected)), expected, strict=True)):
            with within(f"item {i}"):
                _compare(*pair, path, left)
    elif callable(expected):
        if not expected(stated):
            raise CheckError(f"'{path}' is {show(stated)}, which the certificate does not show")
    else:
        is_plain = expected is None or isinstance(expected, int | str)
        value = stated if is_plain or not isinstance(stated, str) else end(stated)
        if type(value) is not type(expected) or value != expected:
            shown = show(expected if is_plain else str(expected))
            raise CheckError(f"'{path}' is {show(stated)}, but the certificate has {shown}")


def _point(texts: Any) -> Callable[[Any], bool] | None:
    """Long points that are written alike need no parsing."""

    def same(stated: Any) -> bool:
        return stated == texts or [*map(number, items(stated, "a point"))] == [*map(number, texts)]

    return None if texts is None else same


def _finite(x: End) -> Q | None:
    return x if is_finite(x) else None


def _list(values: Sequence[Any] | None) -> list[Any] | None:
    return None if values is None else list(values)


def _fails(network: Network, k: int, y: Sequence[Q]) -> bool:
    values = [*[ZERO] * network.inputs, *y]
    return any(g.holds(values) for (g,) in failure_cases(network, k))


def _label_at(network: Network, y: Sequence[Q] | None) -> str | None:
    if y is None:
        return None
    k = int(y[0] > 0)
    if network.decision in ("nearest", "argmax"):
        k = y.index(max(y)) if network.decision == "argmax" else int((y[0] - HALF) // 1)
    wins = 0 <= k < len(network.labels) and not _fails(network, k, y)
    return network.labels[k] if wins else None


def _of_samples(run: Run, established: Established, balls: Iterable[Document]) -> Document:
    """What the reports of `certify` and `radius` share."""
    network, data = run.network, run.metric.data
    classes, hashes = data.header["classes"], run.files.sha256

    def are_files(stated: Any) -> bool:
        known = [{"name": name, "sha256": digest} for name, digest in hashes.items()]
        return stated is None or all(file in known for file in items(stated, "files"))

    return {
        "covers": "float32" if established.float32 else "real",
        "separation": established.separation,
        "clip": _list(established.clip),
        "units": _list(established.units),
        "data": {"samples": len(data.targets), "features": network.inputs, "classes": classes},
        "network": {
            **network.sizes,
            "relus": len(network.bias) - network.outputs,
            "decision": network.decision,
            "labels": network.labels,
        },
        "files": are_files,
        "balls": [
            {
                "index": i,
                "label": classes[data.targets[i]],
                "found_label": _label_at(network, run.outputs.get(i)),
                **ball,
            }
            for i, ball in enumerate(balls)
        ],
    }


def _of_balls(run: Run, established: Established) -> Document:
    entries, refuted = run.proof.entries, established.refuted
    least = None if refuted else established.least_margin
    balls = [
        {
            "verdict": "refuted" if "witness" in entry else "proved",
            "margin": number(entry["margin"]) if "margin" in entry else None,
            "worst_point": _point(entry.get("worst")),
            "witness": _point(entry.get("witness")),
        }
        for entry in entries
    ]
    is_plain = not (established.open or established.clip or established.units)
    return _of_samples(run, established, balls) | {
        "format": "relucert-report",
        "version": lambda stated: stated == 2 or (stated == 1 and is_plain),
        "verdict": "refuted" if refuted else "proved",
        "radius": established.radius,
        "open": established.open,
        "closest_pair": partial(_is_closest, run, established.separation),
        "counts": {"proved": len(entries) - refuted, "refuted": refuted, "unknown": 0},
        "mislabelled": None if established.float32 else partial(_is_mislabelled_count, run),
        "margin": least,
        "margin_is_exact": any(ball["worst_point"] and ball["margin"] == least for ball in balls),
        "promises": [
            _promise(name, Q(bound) if type(bound) is int else number(bound), established, least)
            for name, bound in run.proof.header.get("promise", {}).items()
        ],
    }


def _promise(name: str, bound: Q, established: Established, margin: Q | None) -> Document:
    measured = margin if name == "margin" else Q(getattr(established, name))
    kept = None if measured is None else established.promises[name]
    return {"name": name, "promised": bound, "measured": measured, "kept": kept}


def _is_closest(run: Run, separation: Q | None, stated: Any) -> bool:
    if separation is None or stated is None:
        return stated is separation
    data = run.metric.data
    i, k = (parsing.index(i, len(data.targets), "the sample") for i in items(stated, "the pair", 2))
    apart = run.metric.distance(i, data.sample(k))
    return bool(data.targets[i] != data.targets[k] and apart == separation)


def _is_mislabelled_count(run: Run, stated: Any) -> bool:
    data, count = run.metric.data, 0
    for i in run.outputs:
        if list(run.point(run.proof.entries[i], "witness")) == data.sample(i):
            count += 1
        elif _fails(run.network, data.positions[i], run.engine.replay(data.sample(i))):
            return False
    return type(stated) is int and stated == count


def _of_radii(run: Run, established: Established) -> Document:
    least = established.least_radius
    undecided = [row.unknown for row in established.accuracy]
    unknown = any(undecided) if undecided else established.exact_radii < established.total
    balls = map(partial(_of_radius, run), run.proof.entries, run.bounds)
    return _of_samples(run, established, balls) | {
        "format": "relucert-radii",
        "version": lambda stated: stated in (1, 2),
        "verdict": "unknown" if unknown else "proved",
        "least_radius": _finite(least),
        "least_is_exact": any(bounds.upper == least for bounds in run.bounds),
        "accuracy": [row._asdict() for row in established.accuracy],
    }


def _of_radius(run: Run, entry: Entry, bounds: Bounds) -> Document:
    is_exact, k = bounds.lower == bounds.upper, run.metric.data.positions[entry["index"]]

    def attained() -> bool | None:
        if "nearest" not in entry:
            return "witness" in entry or None
        return _fails(run.network, k, run.engine.replay(run.point(entry, "nearest")))

    return {
        "status": "unknown" if not is_exact else "exact" if "witness" in entry else "unbounded",
        "radius": _finite(bounds.lower) if is_exact else None,
        "lower": _finite(bounds.lower),
        "closed": bounds.closed,
        "upper": _finite(bounds.upper),
        "attained": lambda stated: stated is None or stated is attained(),
        "nearest": _point(entry.get("nearest", entry.get("witness"))),
        "mislabelled": _point(entry.get("witness")),
        "certified": lambda stated: stated is None or bounds.status_at(number(stated)) == "robust",
    }


def _of_verification(run: Run, established: Established, report: Document) -> Document:
    entry, refuted = run.proof.entries[0], established.refuted
    expected = {
        "format": "relucert-verification",
        "version": 1,
        "verdict": "refuted" if refuted else "proved",
        "status": "sat" if refuted else "unsat",
        "vacuous": established.verdict == "empty",
        "witness": _point(entry.get("witness")),
    }
    if established.float32:
        expected["arithmetic"] = "float32"
    # In a declared float type, the outputs are onnxruntime's.
    if report.get("arithmetic", "real") == "real":
        expected["outputs"] = run.outputs.get(entry["index"])
    return expected


def _of_lipschitz(run: Run, established: Established) -> Document:
    lower, upper = established.lipschitz or (ZERO, INF)
    return {
        "format": "relucert-lipschitz",
        "version": 1,
        "verdict": "proved" if lower == upper else "unknown",
        "covers": "real",
        "lower": lower,
        "upper": upper,
        "points": [_point(x) for x in run.proof.header["pair"]],
        "outputs": list(run.outputs.values()),
    }


def expected_report(run: Run, established: Established, report: Document) -> Document:
    if not report:
        return {}
    if established.claim in ("property", "norm"):
        return _of_verification(run, established, report)
    return {"balls": _of_balls, "radii": _of_radii, "lipschitz": _of_lipschitz}[established.claim](
        run, established
    )
