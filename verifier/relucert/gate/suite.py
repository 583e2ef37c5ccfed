"""Read a suite file. Every fault of the file is found before any case runs."""

import json
import sys
import tomllib
from collections import Counter
from collections.abc import Iterator
from contextlib import redirect_stdout, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gmpy2 import mpq

from relucert.builder.construction import radius_limit
from relucert.formats.data.labels import match_labels
from relucert.formats.documents import VERSION, Document, as_list, as_number, as_object, field
from relucert.formats.files import located, reading
from relucert.formats.network.loading import load_classifier
from relucert.formats.text import read_text
from relucert.gate.case_data import DATA_KEYS, SPACE_KEYS, as_text, case_data, case_space, switch
from relucert.gate.slope import checked_by_default
from relucert.model.balls import Space
from relucert.model.dataset import DataSet
from relucert.model.errors import InputError
from relucert.model.network import Network
from relucert.model.rationals import nearest_float, readable
from relucert.model.settings import DEFAULT_TIMEOUT, Presolve
from relucert.plugins import (
    CONSTRUCTION,
    installed_names,
    load_construction,
    require_installed,
    split_file_reference,
)
from relucert.tasks.build import (
    DEFAULT_CONSTRUCTION,
    DEFAULT_RADIUS,
    given_radius,
    is_every_radius,
    resolve_radius,
)
from relucert.tasks.settings import checked_settings

FORMAT = "relucert-suite"
EVERY_CONSTRUCTION = "*"
MOST_COORDINATES_FOR_EXACT_MARGINS = 1000
_CASE_KEYS = (
    *("name", *DATA_KEYS, *SPACE_KEYS, "construction", "network", "radius"),
    *("backend", "encoding", "presolve", "exact_margin", "lipschitz", "timeout"),
)


@dataclass(frozen=True)
class Case:
    """One data set, one radius, and either a construction or a network."""

    name: str
    data: DataSet
    radius: mpq
    #: The construction or network as the suite names it, and as a command line would.
    title: str
    argument: str
    #: None for a construction.
    network: Network | None
    #: More arguments of `certify`.
    options: dict[str, Any]
    #: The suite asked for every construction, so this one may say that the data does not suit it.
    may_decline: bool = False
    #: Whether to prove the Lipschitz constant, if the construction promises one.
    lipschitz: bool = False
    space: Space = Space()  # noqa: RUF009
    is_open: bool = False

    @property
    def scaled(self) -> DataSet:
        return self.space.scaled(self.data)


def read_suite(path: Path) -> tuple[Case, ...]:
    with reading(path):
        suite = as_object(_parse(read_text(path)), ("format", "version", "case"))
        if (suite.get("format", FORMAT), suite.get("version", VERSION)) != (FORMAT, VERSION):
            raise InputError(f"this relucert reads the format '{FORMAT}' in version {VERSION} only")
        cases: list[Case] = []
        for number, table in enumerate(as_list(suite.get("case", []), "[[case]]"), start=1):
            named = f" ({table['name']!r})" if isinstance(table, dict) and "name" in table else ""
            with located(f"case {number}{named}"):
                cases += _expand(as_object(table, _CASE_KEYS), path.parent)
        if not cases:
            raise InputError("there are no cases; add a [[case]] with a name and data")
        [(name, uses)] = Counter(case.name for case in cases).most_common(1)
        if uses > 1:
            raise InputError(f"{uses} cases are called {name!r}; give each its own name")
        return tuple(cases)


def _parse(text: str) -> Document:
    try:
        # A bare decimal stays text, so that 0.1 is 1/10.
        toml = tomllib.loads(text, parse_float=lambda t: t.replace("_", ""))
        # No key takes a date. As text, one gets the same messages as any other wrong value.
        return dict(json.loads(json.dumps(toml, default=str)))
    except (ValueError, RecursionError) as error:
        raise InputError(f"this is not valid TOML: {error}") from None


def _expand(table: Document, folder: Path) -> Iterator[Case]:
    """Each construction and radius of a list is a case, named "name/construction/radius"."""
    name = as_text(field(table, "name"), "name")
    data = case_data(table, name, folder)
    space = case_space(table, data)
    options, lipschitz = _options(table, data), _checks_lipschitz(table, data)
    wanted, radii = table.get("construction"), table.get("radius", DEFAULT_RADIUS)
    every = wanted == EVERY_CONSTRUCTION
    for title, argument, network in _sources(table, data, folder):
        for text in (as_text(radius, "radius") for radius in _one_or_more(radii, "radius")):
            parts = [name]
            parts += [title] * (every or isinstance(wanted, list))
            parts += [text] * isinstance(radii, list)
            scaled, is_open = space.scaled(data), is_every_radius(text)
            if is_open and table.get("exact_margin"):
                raise InputError("exact_margin needs closed balls; drop it, or the radius all")
            radius = (
                _radius(text, scaled, argument) if network is None else given_radius(text, scaled)
            )
            source = (
                title,
                argument,
                network,
                options | ({"exact_margin": False} if is_open else {}),
            )
            yield Case("/".join(parts), data, radius, *source, every, lipschitz, space, is_open)


def _sources(table: Document, data: DataSet, folder: Path) -> list[tuple[str, str, Network | None]]:
    if "network" in table:
        if "construction" in table:
            raise InputError("give a construction or a network, not both")
        title = as_text(table["network"], "network")
        network = load_classifier(folder / title)
        match_labels(data, network)
        return [(title, str(folder / title), network)]
    wanted = table.get("construction", DEFAULT_CONSTRUCTION)
    if wanted == EVERY_CONSTRUCTION:
        wanted = installed_names(CONSTRUCTION)
    titles = [as_text(title, "construction") for title in _one_or_more(wanted, "construction")]
    return [(title, _construction(title, folder), None) for title in titles]


def _construction(title: str, folder: Path) -> str:
    """It must exist. Whether its code runs is for the case to show."""
    in_file = split_file_reference(title)
    if in_file is None:
        require_installed(CONSTRUCTION, title)
        return title
    path = folder / in_file[0]
    if not path.is_file():
        raise InputError(f"{path}: there is no such file; paths are relative to the suite")
    return f"{path}:{in_file[1]}"


def limit_of(construction: str, data: DataSet) -> mpq:
    """The construction's limit on the radius. If its code fails, that is for the case to show."""
    with suppress(Exception, SystemExit), redirect_stdout(sys.stderr):
        return radius_limit(load_construction(construction), data)
    return radius_limit(None, data)


def _radius(text: str, data: DataSet, construction: str) -> mpq:
    _ = data.separation  # A suite's faults show before any case runs.
    if is_every_radius(text):
        return limit_of(construction, data)
    radius = resolve_radius(text, data)
    if text.strip().endswith("%"):
        radius *= limit_of(construction, data) / radius_limit(None, data)
    if 2 * radius >= data.separation.distance:
        separation = readable(data.separation.distance)
        raise InputError(f"the radius {text} is not below λ/2, as λ = {separation}; try 99%")
    return radius


def _options(table: Document, data: DataSet) -> dict[str, Any]:
    # A lower bound moves with the prover's methods. The exact margin moves only with the network.
    exact = switch(table, "exact_margin", data.codes.size <= MOST_COORDINATES_FOR_EXACT_MARGINS)
    # Constructions are tight by design, and float relaxations are slow to settle a tight bound.
    presolve = Presolve.AUTO if "network" in table else Presolve.FULL
    options: dict[str, Any] = {"exact_margin": exact, "presolve": presolve.value}
    names = ("backend", "encoding", "presolve")
    options |= {key: as_text(table[key], key) for key in names if key in table}
    if options["presolve"] not in list(Presolve):
        raise InputError(f"presolve must be one of {', '.join(Presolve)}")
    if "backend" in options or "encoding" in options:
        backend, encoding = options.get("backend", "z3"), options.get("encoding")
        checked_settings(backend, Presolve.AUTO, DEFAULT_TIMEOUT, encoding=encoding)
    if "timeout" in table:
        with located("timeout"):
            options["timeout"] = nearest_float(as_number(table["timeout"]))
            if not 0 < options["timeout"] <= 1e6:
                raise InputError("give the seconds for each ball, above 0 and up to 1e6")
    return options


def _checks_lipschitz(table: Document, data: DataSet) -> bool:
    if "network" in table and "lipschitz" in table:
        raise InputError("lipschitz checks a construction's promise, and a network makes none")
    return switch(table, "lipschitz", checked_by_default(data))


def _one_or_more(value: object, what: str) -> list[Any]:
    if value == []:
        raise InputError(f"the list for {what} is empty, so the case would check nothing")
    return value if isinstance(value, list) else [value]
