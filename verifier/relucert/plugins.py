"""Find constructions, encodings and back ends: by entry point, in a file, or given as an object."""

import hashlib
import inspect
import sys
from collections.abc import Callable
from contextlib import redirect_stdout, suppress
from dataclasses import dataclass
from functools import cache, partial
from importlib.metadata import EntryPoint, EntryPoints, entry_points
from pathlib import Path
from types import ModuleType
from typing import Any, cast

from gmpy2 import mpq

from relucert.builder.construction import Construction, Promise
from relucert.formats.files import file_sha256
from relucert.model.dataset import DataSet
from relucert.model.errors import InputError
from relucert.model.network import Network
from relucert.prover.protocols import Backend, Encoding, ExactSolver, FloatSolver, FormulaSolver
from relucert.prover.solving import Solver

CONSTRUCTION = "construction"
BACKEND = "backend"
ENCODING = "encoding"
_NOUN = {CONSTRUCTION: "construction", BACKEND: "back end", ENCODING: "encoding"}


@dataclass(frozen=True)
class Plugin:
    """`error` says why it did not load, and `unavailable` why a back end's solver cannot run."""

    kind: str
    name: str
    summary: str = ""
    error: str | None = None
    unavailable: str | None = None


@dataclass(frozen=True)
class _FunctionConstruction:
    function: Callable[[DataSet, mpq], Network]

    def build(self, data: DataSet, radius: mpq) -> Network:
        return self.function(data, radius)

    def promise(self, data: DataSet, radius: mpq) -> Promise:
        return Promise()


def load_construction(source: object) -> Construction:
    """From an installed name, "path/to/file.py:name", a class, an object or a plain function."""
    if not isinstance(source, str):
        found = _load(CONSTRUCTION, construction_name(source), lambda: source)
    elif in_file := split_file_reference(source):
        found = _load(CONSTRUCTION, source, lambda: _attribute_of_file(*in_file))
    else:
        found = _load(CONSTRUCTION, source, _entry_point(CONSTRUCTION, source).load)
    return cast(Construction, found)


def load_backend(name: str) -> Backend:
    """The installed back end of this name. Its solver may still be `unavailable()`."""
    return cast(Backend, _load(BACKEND, name, _entry_point(BACKEND, name).load))


def load_encoding(name: str) -> Encoding:
    return cast(Encoding, _load(ENCODING, name, _entry_point(ENCODING, name).load))


def load_solver(backend: str, encoding: str | None = None) -> Solver:
    """The back end on this encoding, or on its usual one."""
    found = load_backend(backend)
    if encoding is None and isinstance(found, ExactSolver):
        return Solver(backend, found)
    takes_clauses = isinstance(found, FormulaSolver)
    if not (takes_clauses or isinstance(found, FloatSolver)):
        raise InputError(f"the back end '{backend}' has an encoding of its own; drop --encoding")
    if encoding is None:
        encoding = "smt" if takes_clauses else "big-m"
    chosen = load_encoding(encoding)
    if not (takes_clauses or chosen.is_milp):
        raise InputError(
            f"the back end '{backend}' solves MILPs, and the encoding '{encoding}' is not one; "
            "use --encoding big-m or hull, or --backend z3"
        )
    package = _entry_point(ENCODING, encoding).dist
    is_ours = package is not None and package.name == "relucert"
    return Solver(backend, found, chosen, None if is_ours else partial(load_lp, backend))


def load_lp(backend: str = "highs") -> FloatSolver:
    """The one access to float LPs: this back end if it offers them, and else HiGHS."""
    found = load_backend(backend)
    return found if isinstance(found, FloatSolver) else cast(FloatSolver, load_backend("highs"))


def installed() -> tuple[Plugin, ...]:
    """Every installed construction, then every back end, then every encoding, by name."""
    return tuple(_describe(kind, name) for kind in _NOUN for name in installed_names(kind))


def installed_names(kind: str) -> list[str]:
    """The names of one kind of plug-in. Nothing is imported."""
    return sorted(entry_points(group=f"relucert.{kind}s").names)


def require_installed(kind: str, name: str) -> None:
    if name not in installed_names(kind):
        raise _unknown(kind, name)


def construction_name(source: object) -> str:
    """What a report calls the construction."""
    return source if isinstance(source, str) else getattr(source, "__name__", type(source).__name__)


def construction_sha256(construction: Construction) -> str | None:
    """Of the file that defines it, without what that imports. None if it has no file."""
    is_function = isinstance(construction, _FunctionConstruction)
    with suppress(TypeError, OSError):
        code = vars(construction)["function"] if is_function else type(construction)
        return file_sha256(Path(inspect.getfile(code)))
    return None


def split_file_reference(text: str) -> tuple[Path, str] | None:
    """The two parts of "path/to/file.py:name"; None for any other text."""
    path, _, name = text.rpartition(":")
    return (Path(path), name) if path.endswith(".py") else None


def describe_error(error: BaseException) -> str:
    """One line for an exception from a plug-in's code."""
    text = " ".join(str(error).split())
    return text if isinstance(error, InputError) else f"{type(error).__name__}: {text}"


def _unknown(kind: str, name: str) -> InputError:
    if kind == CONSTRUCTION and name.endswith(".py"):
        return InputError(f"{name}: name the construction in the file, as in {name}:name")
    known = ", ".join(installed_names(kind))
    return InputError(f"no {_NOUN[kind]} is called {name!r}; the installed ones are {known}")


# The search reads every installed package's metadata, which takes longer than a small proof.
@cache
def _entry_points_on(_path: tuple[str, ...]) -> EntryPoints:
    found = entry_points()
    return EntryPoints(point for kind in _NOUN for point in found.select(group=f"relucert.{kind}s"))


def _entry_point(kind: str, name: str) -> EntryPoint:
    points = _entry_points_on(tuple(sys.path)).select(group=f"relucert.{kind}s", name=name)
    found = {point.value: point for point in points}
    if not found:
        raise _unknown(kind, name)
    if len(found) > 1:
        raise InputError(
            f"the {_NOUN[kind]} '{name}' is offered by {' and '.join(sorted(found))}; uninstall one"
        )
    return found.popitem()[1]


def _load(kind: str, name: str, find: Callable[[], Any]) -> object:
    try:
        # A plug-in's greeting must not end up in a command's JSON.
        with redirect_stdout(sys.stderr):
            found = find()
            plugin = found() if inspect.isclass(found) else found
        return _as_construction(plugin) if kind == CONSTRUCTION else _checked(kind, plugin)
    # A plug-in that calls sys.exit on import must not choose our exit status.
    except (Exception, SystemExit) as error:
        cause = describe_error(error)
        raise InputError(f"the {_NOUN[kind]} '{name}' failed to load: {cause}") from error


def _as_construction(plugin: Any) -> object:
    if all(callable(getattr(plugin, method, None)) for method in ("build", "promise")):
        return plugin
    if callable(plugin):
        return _FunctionConstruction(plugin)
    raise InputError("it needs the methods build and promise, or to be a function (data, radius)")


def _checked(kind: str, plugin: object) -> object:
    if kind == ENCODING and not isinstance(plugin, Encoding):
        raise InputError("it needs the method encode and the attribute is_milp")
    if kind == BACKEND and not isinstance(plugin, Backend):
        raise InputError("it needs the method unavailable, and satisfy, find, or propose and relax")
    return plugin


def _attribute_of_file(path: Path, name: str) -> object:
    # Compiled from the text each time: Python's bytecode cache goes by size and whole seconds, and
    # would miss a quick one-character edit.
    path = path.expanduser().resolve()
    module = ModuleType(f"relucert_file_{hashlib.sha256(bytes(path)).hexdigest()[:16]}")
    module.__file__ = str(path)
    code = compile(path.read_bytes(), path, "exec", dont_inherit=True)
    sys.modules[module.__name__] = module
    exec(code, vars(module))
    if not hasattr(module, name):
        raise InputError(f"the file defines no '{name}'")
    return getattr(module, name)


def _describe(kind: str, name: str) -> Plugin:
    try:
        plugin: Any = _load(kind, name, _entry_point(kind, name).load)
        unavailable = plugin.unavailable() if kind == BACKEND else None
    except Exception as error:
        return Plugin(kind, name, error=describe_error(error))
    documented = plugin.function if isinstance(plugin, _FunctionConstruction) else plugin
    summary = (documented.__doc__ or "").strip().partition("\n")[0]
    return Plugin(kind, name, summary, unavailable=unavailable)
