"""What a program can rely on: names, arguments, flags and JSON keys. It runs on any release."""

import contextlib
import importlib
import inspect
import io
import json
import re
from pathlib import Path

from relucert.cli.main import main

PINNED = Path(__file__).parents[1] / "release" / "ce06553"


def arguments(function):
    """Each one's name, its kind, and whether it may be left out."""
    try:
        parameters = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        return None
    return [
        [p.name, p.kind.name, p.default is not p.empty or p.kind.name.startswith("VAR")]
        for p in parameters
    ]


def public_names():
    names = {}
    for module in map(importlib.import_module, ("relucert", "relucert_check", "relucert.testing")):
        for name in module.__all__:
            value, path = getattr(module, name), f"{module.__name__}.{name}"
            names[path] = arguments(value)
            for owner in getattr(value, "__mro__", ()):
                if owner.__module__.startswith("relucert"):
                    for member in {*vars(owner), *vars(owner).get("__annotations__", ())}:
                        if not member.startswith("_"):
                            names[f"{path}.{member}"] = arguments(getattr(value, member, None))
    return dict(sorted(names.items()))


def printed(words):
    """The exit status and standard output."""
    with contextlib.redirect_stdout(io.StringIO()) as output:
        try:
            return main(words), output.getvalue()
        except SystemExit as stop:
            return stop.code, output.getvalue()


def flags(command):
    """With each choice that a flag lists."""
    usage = printed([command, "--help"])[1].split("\n\n")[0]
    choices = re.findall(r"(--[\w-]+)\s+\{(.*?)\}", usage)
    chosen = [f"{flag} {choice}" for flag, listed in choices for choice in listed.split(",")]
    return sorted({*re.findall(r"--[\w-]+", usage), *chosen})


def key_paths(value, path=""):
    if isinstance(value, dict) and not path.endswith((".sha256", ".versions")):
        return {path}.union(*(key_paths(each, f"{path}.{key}") for key, each in value.items()))
    return {path}.union(*(key_paths(v, path) for v in value)) if type(value) is list else {path}


def answer(command):
    status, output = printed([*command.split(), "--json"])
    return {"status": status, "keys": sorted(key_paths(json.loads(output)) - {""})}
