"""Options that several commands share."""

import argparse
import json
from pathlib import Path

from relucert.formats.data.loading import load_data
from relucert.model.dataset import DataSet


def add_data(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "data",
        metavar="DATA",
        help="iris, wine, breast-cancer, digits, a CSV, an .npz with X and y, or IDX images",
    )
    parser.add_argument("--label", metavar="COLUMN", help="a CSV's label column (default: last)")
    parser.add_argument("--labels", metavar="FILE", type=Path, help="the labels of IDX images")
    parser.add_argument(
        "--positive", metavar="LABEL[,LABEL]", help="two classes: these labels against the rest"
    )


def read_data(arguments: argparse.Namespace) -> DataSet:
    return load_data(
        arguments.data, label=arguments.label, labels=arguments.labels, positive=arguments.positive
    )


def add_source(parser: argparse.ArgumentParser, *, network: bool = True) -> None:
    source = parser.add_mutually_exclusive_group()
    source.add_argument(
        "--construction", metavar="NAME", help="a plug-in's name or file.py:name (default: robust)"
    )
    if network:
        source.add_argument("--network", metavar="FILE", type=Path, help=".json, .npz or .onnx")


def add_radius(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--radius",
        metavar="R",
        default="99%",
        help="absolute (0.099, 99/1000) or a share of λ/2, or of the construction's own limit "
        "(default: 99%%)",
    )


def add_json(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def print_json(document: object) -> None:
    print(json.dumps(document))
