"""Options that several commands share."""

import argparse
import json
from pathlib import Path
from typing import Any

from relucert.formats.data.labels import as_items
from relucert.formats.data.loading import DATA_OPTIONS, load_data
from relucert.model.dataset import DataSet
from relucert.model.settings import Presolve

SPACE = "clip", "scale"
SOLVING = "backend", "encoding", "presolve", "jobs", "out"


def add_data(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "data",
        metavar="DATA",
        help="iris, wine, breast-cancer, digits, a CSV, Parquet or ARFF table, an .npz with X and "
        "y, or IDX images",
    )
    add = parser.add_argument_group("data", "A COLUMN is a name, or a number from 0.").add_argument
    add("--label", metavar="COLUMN", help="a table's label column (default: last)")
    add("--labels", metavar="FILE", type=Path, help="the labels of IDX images")
    add("--positive", metavar="LABEL[,LABEL]", help="two classes: these against the rest")
    columns: dict[str, Any] = {"metavar": "COLUMN", "action": "append", "default": []}
    add("--drop", help="leave this column out (repeatable)", **columns)
    add("--one-hot", help="a 0/1 feature for each of this column's values (repeatable)", **columns)
    add("--skip-missing", action="store_true", help="leave out rows with an empty, ? or NA cell")
    add("--skip-conflicts", action="store_true", help="leave out equal points whose labels differ")


def read_data(arguments: argparse.Namespace) -> DataSet:
    return load_data(arguments.data, **chosen(arguments, *DATA_OPTIONS))


def data_words(arguments: argparse.Namespace) -> list[str]:
    """What another command needs to read the same data."""
    words = [arguments.data]
    for name in DATA_OPTIONS:
        flag, given = f"--{name.replace('_', '-')}", getattr(arguments, name)
        values = [value for value in as_items(given) if value not in (None, False)]
        words += [flag if value is True else f"{flag}={value}" for value in values]
    return words


def add_source(parser: argparse.ArgumentParser, *, network: bool = True) -> None:
    source = parser.add_mutually_exclusive_group()
    source.add_argument(
        "--construction", metavar="NAME", help="a plug-in's name or file.py:name (default: robust)"
    )
    if network:
        source.add_argument("--network", metavar="FILE", type=Path, help=".json, .npz or .onnx")


def add_radius(parser: argparse.ArgumentParser, *, every: bool = False) -> None:
    parser.add_argument(
        "--radius",
        metavar="R",
        default="99%",
        help="absolute (0.099, 99/1000) or a share of λ/2, or of the construction's own limit"
        f"{'; or all, for every radius below it' * every} (default: 99%%)",
    )


def add_space(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--clip", metavar="LOW:HIGH", help="count only points whose features all lie in this range"
    )
    parser.add_argument(
        "--scale",
        metavar="range|UNITS",
        help="measure each feature in its range, or in these units: one for all, or U1,U2,...",
    )


def add_solving(parser: argparse.ArgumentParser, seconds: float, scope: str) -> None:
    parser.add_argument("--backend", default="z3", help="z3 (default), highs, gurobi or a plug-in")
    parser.add_argument(
        "--encoding", help="smt, big-m, hull or a plug-in (default: smt for z3, else big-m)"
    )
    parser.add_argument(
        "--presolve", choices=[level.value for level in Presolve], default=Presolve.AUTO.value
    )
    add_jobs(parser)
    add_timeout(parser, seconds, scope)
    add_folder(parser, "write the certificate here, or resume the run in it")


def add_jobs(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--jobs", type=int, metavar="N", help="processes (default: one per core)")


def add_timeout(parser: argparse.ArgumentParser, seconds: float, scope: str) -> None:
    meaning = f"seconds {scope} (default: {seconds:g})"
    parser.add_argument("--timeout", type=float, default=seconds, metavar="S", help=meaning)


def add_folder(parser: argparse.ArgumentParser, meaning: str) -> None:
    parser.add_argument("--out", type=Path, metavar="DIR", help=meaning)


def chosen(arguments: argparse.Namespace, *names: str) -> dict[str, Any]:
    """These options, as keyword arguments of the same names."""
    return {name: getattr(arguments, name) for name in names}


def add_json(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def print_json(document: object) -> None:
    print(json.dumps(document))
