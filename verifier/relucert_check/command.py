"""The command line, shared by `relucert check` and `python -m relucert_check`."""

import argparse
import gc
import json
import sys
from pathlib import Path

from relucert_check.checking import check
from relucert_check.errors import CheckError
from relucert_check.established import Established
from relucert_check.standalone import add_checker

VALID, FAILED, BAD_FOLDER = 0, 1, 2


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="DIR", type=Path, help="a folder written by --out")
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    parser.add_argument(
        "--plain", action="store_true", help="use no fast path, however long it takes"
    )
    parser.add_argument(
        "--standalone",
        action="store_true",
        help="if it is valid, add this checker, its specification and a README to the folder",
    )


def _check(arguments: argparse.Namespace) -> Established:
    """The process ends soon, so the collector need not walk all that the check has made."""
    collecting = gc.isenabled()
    gc.disable()
    try:
        return check(arguments.folder, plain=arguments.plain)
    finally:
        gc.freeze()
        gc.unfreeze()  # It now counts as old.
        if collecting:
            gc.enable()


def run(arguments: argparse.Namespace) -> int:
    try:
        established = _check(arguments)
    except CheckError as error:
        print(f"check failed: {error}", file=sys.stderr)
        if arguments.json:
            print(json.dumps({"valid": False, "error": str(error)}))
        return FAILED if arguments.folder.is_dir() else BAD_FOLDER
    if arguments.standalone:
        try:
            add_checker(arguments.folder)
        except OSError as error:
            print(f"the certificate is valid, but no checker was added: {error}", file=sys.stderr)
            return BAD_FOLDER
        print(f"Added the checker. See {arguments.folder / 'README.md'}.", file=sys.stderr)
    if arguments.json:
        print(json.dumps({"valid": True, **established.to_json()}))
    else:
        print(established.statement)
        for subject in established.unchecked:
            print(f"Not checked: {subject}.")
        for name, digest in established.sha256.items():
            print(f"sha256 {digest}  {name}")
    return VALID
