"""Can a false claim pass the checker, or a broken file crash it? Run: python -m benchmarks.forgery

Real runs of every kind are mutated in their network, their claim and their proof. Z3 judges each
mutant that passes. Then the files are damaged, under a memory cap. Every folder is checked by the
plain rules and by the fast paths. The exit status is 1 for a false claim that passes, a crash, or
a folder on which the two differ.
"""

import argparse
import contextlib
import copy
import io
import json
import re
import resource
import shutil
import sys
import tempfile
import traceback
import zipfile
from collections import Counter
from collections.abc import Iterator
from fractions import Fraction
from itertools import pairwise
from pathlib import Path
from random import Random
from typing import Any
from unittest.mock import patch

import psutil

import relucert
from benchmarks.oracle import is_true
from relucert.cli.main import main as relucert_main
from relucert_check import CheckError, check
from tests.support.certificates import eager_fast_paths, network, write
from tests.support.plane_oracle import dense_layers

ACCEPTED, REJECTED = "accepted", "rejected"
FAULTS = FALSE, DIFFERS, CRASH = "FALSE and accepted", "plain and fast differ", "crashed"
RELEASED = Path(__file__).parents[1] / "tests/release/ce06553/runs"
ROOM = 2**30
NUDGES = (1, Fraction(1, 4), Fraction(1, 64), Fraction(1, 2**20), Fraction(1, 10**20))
JUNK = [
    *(None, True, -1, 0, 2**31, 2**64, 1e400, 0.5, "", "0", "inf", "-inf", "1/0", "1e999", "\x1b"),
    *([], [[]], [None], [0, 0], ["keep"], ["0"], {}, {"index": 0}, "9" * 5000, "1e-999"),
]
COMMANDS = (
    "certify {data} --network {net} --radius {radius} --exact-margin",
    "certify {data} --network {net} --radius {radius} --clip=-2:2 --scale 1,2",
    "certify {data} --network {net} --radius {radius} --float32",
    "certify {data} --network {net} --radius all",
    "radius {data} --network {net}",
    "verify {net} {property}",
    "lipschitz {net}",
    "certify {data} --construction robust",
    "certify {data} --construction lipschitz --radius all",
    "norm 2",
)
PROPERTY = """{declarations}
(assert (>= X_0 -1)) (assert (<= X_0 1)) (assert (>= X_1 -1)) (assert (<= X_1 1))
(assert (>= Y_0 {level}))
"""


def real_run(folder: Path, seed: int) -> dict[str, Any]:
    """The verifier's certificate for a small random problem. `folder` gets the run's files."""
    random, rule = Random(seed), ("sign", "positive", "argmax")[seed % 3]
    sizes = [2, 4, 3, 2 if rule == "argmax" else 1]

    def numbers(count: int) -> list[Fraction]:
        return [Fraction(random.randint(-4, 4), 2) for _ in range(count)]

    layers = [([numbers(n) for _ in range(m)], numbers(m)) for n, m in pairwise(sizes)]
    if seed % 4 == 1:
        # Two neurons travel as their sum and their difference, which takes pivots.
        layers[1] = [[1, 1, 0, 0], [1, -1, 0, 0], [-1, 1, 0, 0]], [0, 0, 0]
        layers[2] = [[a, b, -b] for a, b, _ in layers[2][0]], layers[2][1]
    given = relucert.Network.from_dense(layers, rule, "ab")
    grid = [[Fraction(i, 2), Fraction(j, 2)] for i in range(-3, 4) for j in range(-3, 4)]
    scores = {tuple(x): given.evaluate(x) for x in grid}
    ranked = sorted(grid, key=lambda x: scores[tuple(x)][-1] - sum(scores[tuple(x)][:-1]))
    samples = [random.choice(ranked[:9]), *random.sample(ranked[-9:], 2)]
    top = max(y[0] for x, y in scores.items() if max(map(abs, x)) <= 1)
    with tempfile.TemporaryDirectory() as scratch:
        files = {"data": "data.csv", "net": "net.json", "property": "property.vnnlib"}
        paths = {key: Path(scratch, name) for key, name in files.items()}
        rows = (f"{float(x)},{float(y)},{k}\n" for (x, y), k in zip(samples, "abb", strict=True))
        paths["data"].write_text("x,y,label\n" + "".join(rows))
        paths["net"].write_text(json.dumps(network(layers, rule)))
        names = ["X_0", "X_1", *(f"Y_{i}" for i in range(sizes[-1]))]
        declarations = " ".join(f"(declare-const {name} Real)" for name in names)
        level = float(top) + random.choice((0, 0.125, 0.5))
        paths["property"].write_text(PROPERTY.format(declarations=declarations, level=level))
        command = COMMANDS[seed % len(COMMANDS)].split()
        words = [word.format(**paths, radius=random.choice(("1/4", "1"))) for word in command]
        with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
            relucert_main([*words, "--out", str(folder)])
    return _as_lists(folder, samples)


def _as_lists(folder: Path, samples: list[list[Fraction]]) -> dict[str, Any]:
    stored = relucert.load_network(next(folder.glob("network.*")))
    header, *lines, _ = map(json.loads, (folder / "proof.jsonl").read_bytes().splitlines())
    del header["files"]
    layers = [[rows.tolist(), bias.tolist()] for rows, bias in dense_layers(stored)]
    run = {
        "layers": layers,
        "decision": stored.decision and stored.decision.value,
        "header": header,
        "rewrites": [[line["layer"], line["rewrites"]] for line in lines if "layer" in line],
        "entries": [line for line in lines if "index" in line],
    }
    if header["claim"] in ("balls", "radii"):
        run |= {"samples": samples, "targets": [0, 1, 1]}
    if header["claim"] == "property":
        run["queries"] = json.loads((folder / "property.json").read_bytes())["queries"]
    return json.loads(json.dumps(run, default=str))


def write_run(folder: Path, run: dict[str, Any]) -> Path:
    subject = {key: run[key] for key in ("samples", "targets", "queries") if key in run}
    net = network(run["layers"], run["decision"])
    return write(folder, net, run["entries"], rewrites=run["rewrites"], **subject, **run["header"])


def _slots(value: Any) -> Iterator[tuple[Any, Any]]:
    for key in list(value) if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], list | dict):
            yield from _slots(value[key])


def _is_number(value: Any) -> bool:
    return isinstance(value, str) and bool(re.fullmatch(r"-?[0-9]+([./][0-9]+)?", value))


def _nudged(text: str, random: Random) -> str:
    return str(Fraction(text) + random.choice((1, -1)) * random.choice(NUDGES))


def mutate_claim(run: dict[str, Any], random: Random) -> None:
    """The hull often widens too, so that it is not the first thing to refuse the mutant."""
    header, entry = run["header"], random.choice(run["entries"])
    parts = [run["layers"], run["layers"][-1:], run.get("samples"), run.get("queries")]
    stated = [(header, k) for k in ("radius", "separation", "lower", "upper") if k in header]
    stated += [(entry, key) for key in ("margin", "lower") if key in entry]
    parts += [header.get(key) for key in ("clip", "units", "pair")]
    parts += [entry.get(key) for key in ("witness", "worst", "nearest")]
    choices = [list(_slots(part)) for part in parts if part] + [[slot] for slot in stated * 2]
    choices = [
        found for slots in choices if (found := [s for s in slots if _is_number(s[0][s[1]])])
    ]
    if "samples" not in run or random.random() < 0.8:
        holder, key = random.choice(random.choice(choices))
        holder[key] = _nudged(holder[key], random)
    elif (kind := random.randrange(4)) == 0:
        run["targets"][entry["index"]] ^= 1
    elif kind == 1:
        run["decision"] = {"sign": "positive", "positive": "sign"}.get(*[run["decision"]] * 2)
    else:
        holder, key = (header, "open") if "radius" in header else (entry, "closed")
        holder[key] = not holder.get(key)
    if "samples" in run and random.random() < 0.5:
        header.pop("separation", None)
    if random.random() < 0.5:
        header["hull"] = [
            [str(Fraction(x) + side) if _is_number(x) else x for x in ends]
            for side, ends in zip((-1, 1), header["hull"], strict=True)
        ]


def mutate_proof(run: dict[str, Any], random: Random) -> None:
    parts = [entry.get("steps") for entry in run["entries"]]
    parts += [*map(run["header"].get, ("caps", "pivots")), *(items for _, items in run["rewrites"])]
    if not (parts := [part for part in parts if part]):
        return
    holder, key = random.choice(list(_slots(random.choice(parts))))
    old = holder[key]
    alike = [h[k] for part in parts for h, k in _slots(part) if type(h[k]) is type(old)]
    if _is_number(old):
        holder[key] = _nudged(old, random)
    elif type(old) is int:
        holder[key] += random.choice((1, -1))
    elif random.random() < 0.3:
        del holder[key]
    else:
        holder[key] = copy.deepcopy(random.choice(alike))


def outcome(folder: Path) -> str:
    """Of both checks. It is `ACCEPTED` before anyone has judged the claim."""
    found = []
    for plain in (True, False):
        try:
            with eager_fast_paths():
                found.append(check(folder, plain=plain).to_json())
        except CheckError:
            found.append(None)
        except Exception:
            traceback.print_exc()
            return CRASH
    return DIFFERS if found[0] != found[1] else ACCEPTED if found[0] else REJECTED


def forge(run: dict[str, Any], folder: Path, random: Random) -> str:
    mutant, changes = copy.deepcopy(run), random.choice(((1, 0), (1, 0), (1, 1), (1, 3), (0, 1)))
    for mutate, times in zip((mutate_claim, mutate_proof), changes, strict=True):
        for _ in range(times):
            mutate(mutant, random)
    found = outcome(write_run(folder, mutant))
    if found == ACCEPTED and not is_true(mutant):
        found = FALSE
    if found in FAULTS:
        print(found, json.dumps(mutant), file=sys.stderr)
    return found


def _damaged(content: bytes, random: Random) -> bytes:
    at = random.randrange(len(content))
    junk = random.choice((b"", b"\xff", b"9" * 12, b"[" * 9999, random.randbytes(1)))
    return content[:at] + junk + content[at + random.choice((0, 1, len(junk), 99, 10**9)) :]


def _with_junk(line: bytes, random: Random) -> bytes:
    holder, key = random.choice(list(_slots(value := json.loads(line))))
    holder[key] = random.choice(JUNK)
    return json.dumps(value).encode()


def damage(original: Path, folder: Path, random: Random) -> str:
    """One file gets wrong bytes, or a value of the wrong kind. Hashes are not compared."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    patterns = ("network.*", "data.npz", "property.json", "proof.jsonl", "report.json")
    files = [Path(shutil.copy(file, folder)) for p in patterns for file in original.glob(p)]
    file = random.choice([*files, *[folder / "proof.jsonl"] * 3])
    content = file.read_bytes()
    if random.random() < 0.2:
        file.write_bytes(_damaged(content, random))
    elif file.suffix == ".npz":
        with zipfile.ZipFile(io.BytesIO(content)) as old, zipfile.ZipFile(file, "w") as new:
            chosen = random.choice(old.namelist())
            for name in old.namelist():
                member = old.read(name)
                new.writestr(name, _damaged(member, random) if name == chosen else member)
    else:
        lines = content.splitlines() if file.suffix == ".jsonl" else [content]
        i = random.randrange(len(lines))
        file.write_bytes(b"\n".join([*lines[:i], _with_junk(lines[i], random), *lines[i + 1 :]]))
    if file.name != "report.json":
        (folder / "report.json").unlink(missing_ok=True)
    with patch("relucert_check.claims.Run.require_files"), memory_cap():
        return outcome(folder)


@contextlib.contextmanager
def memory_cap() -> Iterator[None]:
    before = resource.getrlimit(resource.RLIMIT_DATA)
    cap = psutil.Process().memory_info().data + ROOM
    limited = before[0] != resource.RLIM_INFINITY
    resource.setrlimit(resource.RLIMIT_DATA, (min(cap, before[0]) if limited else cap, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_DATA, before)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=60, help="real runs (%(default)s)")
    parser.add_argument("--mutants", type=int, default=150, help="of each run (%(default)s)")
    options, random = parser.parse_args(), Random(0)
    counts: dict[str, Counter[str]] = {}
    with tempfile.TemporaryDirectory() as name:
        scratch, folders = Path(name), [proof.parent for proof in RELEASED.glob("*/proof.jsonl")]
        for seed in range(options.runs):
            folders.append(scratch / f"run{seed}")
            run = real_run(folders[-1], seed)
            if outcome(folders[-1]) != ACCEPTED or not is_true(run):
                raise AssertionError(f"run {seed} is wrong before any mutation")
            found = (forge(run, scratch / f"mutant{seed}", random) for _ in range(options.mutants))
            counts.setdefault(f"`{run['header']['claim']}`", Counter()).update(found)
        counts["Damaged files"] = Counter(
            damage(folder, scratch / "damaged", random)
            for folder in sorted(folders)
            for _ in range(options.mutants)
        )
    kinds = (REJECTED, ACCEPTED, *FAULTS)
    print(f"| Kind | Mutants | {' | '.join(kinds)} |\n|---|{'--:|' * (len(kinds) + 1)}")
    for title, count in counts.items():
        cells = (count.total(), *(count[kind] for kind in kinds))
        print(f"| {title} | {' | '.join(f'{cell:,}' for cell in cells)} |")
    return int(any(count[fault] for count in counts.values() for fault in FAULTS))


if __name__ == "__main__":
    sys.exit(main())
