"""From a folder to what it establishes."""

import gc
import io
import os
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from types import MappingProxyType

from relucert_check import parsing
from relucert_check.claims import Run, check_balls, check_norm, check_property
from relucert_check.engine import Engine
from relucert_check.errors import CheckError, require, require_default_float_mode, within
from relucert_check.established import Established
from relucert_check.lipschitz import check_lipschitz
from relucert_check.network import read_network
from relucert_check.parsing import Folder
from relucert_check.proof import FILE, Shortcut, read_proof
from relucert_check.radii import check_radii
from relucert_check.report import compare_report, expected_report, read_report

CLAIMS = {
    "balls": check_balls,
    "radii": check_radii,
    "property": check_property,
    "norm": check_norm,
    "lipschitz": check_lipschitz,
}


def check(folder: str | os.PathLike[str], *, plain: bool = False) -> Established:
    """Checks a run's certificate. Raises CheckError unless it is valid and has no hole.

    With `plain`, no fast path is used.
    """
    require_default_float_mode()
    files = Folder(Path(folder))
    # The collector would walk millions of forms again and again, and they hold no cycle.
    collecting = gc.isenabled()
    gc.disable()
    try:
        require(
            files.path.is_dir(), f"{str(files.path)!r} is not a folder; give the one from --out"
        )
        return _check(files, plain)
    except OSError as error:
        raise CheckError(f"the folder cannot be read: {error.strerror}") from None
    except MemoryError:
        raise CheckError("the certificate needs more memory than there is") from None
    finally:
        if collecting:
            gc.enable()


def _check(files: Folder, plain: bool) -> Established:
    engine, shortcut = _paths(plain)
    with within(FILE):
        lines = io.BytesIO(files.read(FILE))
        with within("line 1"):
            header = parsing.parse_json(lines.readline())
            version = parsing.version_of(header, "relucert-proof", newest=2)
        proof = read_proof(header, lines, shortcut) if version == 2 else None
    if proof is None:
        require(find_spec("gmpy2"), "a certificate of version 1 needs gmpy2; install it")
        from relucert_check.version1.checking import check as check_version1

        return check_version1(files, engine(read_network(files)))
    run = Run(files, proof, engine(read_network(files)))
    established = CLAIMS[header["claim"]](run)
    report = read_report(files)
    unchecked = compare_report(run, report, expected_report(run, established, report))
    return replace(established, sha256=MappingProxyType(files.sha256), unchecked=unchecked)


def _paths(plain: bool) -> tuple[type[Engine], Shortcut]:
    if plain or not find_spec("numba"):
        return Engine, lambda line: None
    from relucert_check.fast.engine import FastEngine, LayerReader

    return FastEngine, LayerReader()
