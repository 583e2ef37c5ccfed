"""`relucert radius`."""

import argparse
import re
from dataclasses import replace
from pathlib import Path

from relucert.api.searches import robust_radii
from relucert.cli import options, status
from relucert.model.errors import InputError
from relucert.model.settings import DEFAULT_TIMEOUT
from relucert.plugins import load_construction
from relucert.reports.radius_text import comparison_summary, radii_document, radii_summary
from relucert.tasks.build import DEFAULT_CONSTRUCTION
from relucert.tasks.radius.task import NOT_BUILT


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_data(parser)
    # Both go into one list, which keeps their order. A network is a Path.
    for flag, metavar, kind, meaning in (
        ("--construction", "NAME", str, "a plug-in's name or file.py:name (default: robust)"),
        ("--network", "FILE", Path, ".json, .npz, .onnx or .nnet"),
    ):
        parser.add_argument(
            flag,
            dest="sources",
            action="append",
            type=kind,
            metavar=metavar,
            help=f"{meaning}; give several of either to compare them",
        )
    parser.add_argument(
        "--radius", metavar="R", help="the radius that a construction is built for (default: 99%%)"
    )
    parser.add_argument(
        "--at",
        metavar="R",
        action="append",
        default=[],
        help="give the certified accuracy at this radius, absolute or a share of λ/2, and seek no "
        "exact radius (repeatable)",
    )
    options.add_space(parser)
    options.add_jobs(parser)
    options.add_timeout(parser, DEFAULT_TIMEOUT, "for each sample")
    options.add_folder(parser, "write reports and a certificate, or resume the run")
    options.add_json(parser)


def run(arguments: argparse.Namespace) -> int:
    sources: list[str | Path] = arguments.sources or [DEFAULT_CONSTRUCTION]
    if arguments.radius is not None and all(isinstance(each, Path) for each in sources):
        raise InputError(NOT_BUILT)
    for source in sources[1:]:
        _require(source)
    data, folders = options.read_data(arguments), _folders(arguments.out, sources)
    runs = [
        robust_radii(
            data,
            construction=None if isinstance(source, Path) else source,
            network=source if isinstance(source, Path) else None,
            radius=None if isinstance(source, Path) else arguments.radius,
            **options.chosen(arguments, "at", *options.SPACE, "jobs", "timeout", "command"),
            out=folder,
            progress=True,
        )
        for source, folder in zip(sources, folders, strict=True)
    ]
    if arguments.json:
        documents = list(map(radii_document, runs, folders))
        several = {"format": "relucert-comparison", "version": 1, "runs": documents}
        options.print_json(several if len(runs) > 1 else documents[0])
    else:
        # Files of one name in several folders would look alike.
        named = [replace(each, source=str(s)) for each, s in zip(runs, sources, strict=True)]
        print(comparison_summary(named) if len(runs) > 1 else radii_summary(runs[0]))
        if arguments.out:
            print(f"The certificate and report.html are in {', '.join(map(str, folders))}")
    return max(status.OF_VERDICT[each.verdict] for each in runs)


def _require(source: str | Path) -> None:
    """A slip in a later name should not wait for the earlier runs."""
    if isinstance(source, str):
        load_construction(source)
    elif not source.exists():
        raise InputError(f"{source}: there is no such file")


def _folders(out: Path | None, sources: list[str | Path]) -> list[Path | None]:
    if out is None or len(sources) == 1:
        return [out] * len(sources)
    if (out / "run.json").exists():
        raise InputError(f"{out} holds one network's run; give --out a new folder to compare them")
    names = (re.sub(r"\W+", "-", Path(source).name) for source in sources)
    return [out / f"{number}-{name}" for number, name in enumerate(names, start=1)]
