"""From a data set and a radius to a construction's network, and the check of its promises."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Self

from gmpy2 import mpq

from relucert.builder.construction import Construction, Promise, depends_on_radius, radius_limit
from relucert.formats.data.labels import match_labels
from relucert.formats.data.loading import DataSource, load_data
from relucert.formats.files import file_sha256, located
from relucert.formats.network.loading import load_classifier
from relucert.model.balls import Space
from relucert.model.dataset import DataSet
from relucert.model.deadline import Deadline
from relucert.model.errors import InputError
from relucert.model.float_mode import set_default_mode
from relucert.model.network import Network
from relucert.model.rationals import exact, readable
from relucert.model.results import PromiseCheck
from relucert.plugins import construction_name, construction_sha256, load_construction
from relucert.runner.progress import stage
from relucert.tasks.space import Clip, Scale, checked_space

DEFAULT_CONSTRUCTION = "robust"
DEFAULT_RADIUS = "99%"
EVERY_RADIUS = "all"


def build(
    data: DataSource,
    *,
    construction: object = None,
    radius: object = DEFAULT_RADIUS,
    clip: Clip = None,
    scale: Scale = None,
    progress: bool = False,
) -> Network:
    """The construction's network for this data. It is not certified."""
    samples = load_data(data)
    space = checked_space(samples, clip, scale)
    return Subject.of(samples, space, construction, None, radius, progress).network


@dataclass(frozen=True)
class Subject:
    """A network, built or given, and the balls that it is asked about."""

    data: DataSet
    space: Space
    radius: mpq
    is_open: bool
    network: Network
    #: The construction's name, or the network file's, and the SHA-256 of that file.
    source: str
    source_sha256: str | None = None
    construction: Construction | None = None

    @classmethod
    def of(
        cls,
        data: DataSet,
        space: Space,
        construction: object,
        network: Network | str | Path | None,
        radius: object,
        progress: bool = False,
        deadline: Deadline | None = None,
    ) -> Self:
        is_open, deadline = is_every_radius(radius), deadline or Deadline()
        if network is None:
            chosen = DEFAULT_CONSTRUCTION if construction is None else construction
            plugin, name = load_construction(chosen), construction_name(chosen)
            if is_open:
                require_one_network(plugin, name)
            mu = resolve_radius("100%" if is_open else radius, space.scaled(data), plugin)
            with deadline.in_force():
                model = construct(plugin, data, built_for(mu, is_open), progress, space)
            return cls(data, space, mu, is_open, model, name, construction_sha256(plugin), plugin)
        if construction is not None:
            raise InputError("give a construction or a network, not both")
        mu = given_radius(radius, space.scaled(data))
        model = deadline.call(partial(load_classifier, network))
        match_labels(data, model)
        if isinstance(network, Network):
            return cls(data, space, mu, is_open, model, "network")
        return cls(data, space, mu, is_open, model, Path(network).name, file_sha256(Path(network)))

    def promise(self) -> Promise:
        if self.construction is None:
            return Promise()
        scaled, radius = self.space.scaled(self.data), built_for(self.radius, self.is_open)
        promise = self.construction.promise(scaled.copy(), radius)
        if promise.lipschitz is not None and self.space.units:
            # A step of 1 in the data's own numbers is at most this long in the units.
            stretch = 1 / min(filter(None, self.space.units))
            promise = replace(promise, lipschitz=promise.lipschitz * stretch)
        # A promised margin is for one radius.
        return replace(promise, margin=None) if self.is_open else promise


def is_every_radius(radius: object) -> bool:
    return isinstance(radius, str) and radius.strip() == EVERY_RADIUS


def built_for(radius: mpq, is_open: bool) -> mpq:
    """A construction is only ever asked for a radius below its limit."""
    return radius * mpq(99, 100) if is_open else radius


def require_one_network(construction: Construction, name: str) -> None:
    if depends_on_radius(construction):
        raise InputError(
            f"--radius all needs one network for every radius, but the construction '{name}' "
            "depends on μ; give a radius such as 99.99%, or use one that sets "
            "depends_on_radius = False, such as lipschitz or shallow"
        )


def given_radius(radius: object, data: DataSet) -> mpq:
    """For a given network, which needs λ only if the radius refers to it."""
    radius = "100%" if is_every_radius(radius) else radius
    if isinstance(radius, str) and radius.strip().endswith("%"):
        try:
            _ = data.separation
        except InputError as error:
            raise InputError(f"{error}; or give an absolute radius, which needs no λ") from None
    return resolve_radius(radius, data)


def resolve_radius(radius: object, data: DataSet, construction: Construction | None = None) -> mpq:
    """A number is absolute. Text that ends in % is a share of the construction's limit, or λ/2."""
    is_share = isinstance(radius, str) and radius.strip().endswith("%")
    with located("the radius"):
        value = exact(str(radius).strip()[:-1] if is_share else radius)
    if is_share:
        value *= radius_limit(construction, data) / 100
    if value < 0:
        raise InputError(f"the radius {radius} is negative; give 0 or more")
    return value


def check_radius(construction: Construction, data: DataSet, radius: mpq) -> None:
    separation = data.separation
    if 2 * radius >= separation.distance:
        first, second = separation.pair
        raise InputError(
            f"the radius {readable(radius)} is not below λ/2: λ = {readable(separation.distance)}, "
            f"between samples {first} and {second} (from 0), whose balls would meet; "
            "choose a smaller radius, such as 99%"
        )
    if radius >= (limit := radius_limit(construction, data)):
        raise InputError(
            f"the radius {readable(radius)} is not below the construction's own limit of "
            f"{readable(limit)} on this data; choose a smaller radius, such as 99%"
        )


def construct(
    construction: Construction,
    data: DataSet,
    radius: mpq,
    progress: bool = False,
    space: Space = Space(),  # noqa: B008
) -> Network:
    """The construction sees the data in the space's units, and no clip."""
    scaled = space.scaled(data)
    check_radius(construction, scaled, radius)
    with stage("building the network", None, progress):
        network = construction.build(scaled.copy(), radius)
    set_default_mode()
    if not isinstance(network, Network):
        raise InputError(f"the construction returned {type(network).__name__}, not a Network")
    match_labels(data, network)
    return space.on_own_numbers(network)


def check_promise(
    promise: Promise, network: Network, least_margin: mpq | None
) -> Sequence[PromiseCheck]:
    checks = []
    if promise.margin is not None:
        kept = least_margin is not None and least_margin >= promise.margin
        checks.append(PromiseCheck("margin", promise.margin, least_margin, kept))
    for name in ("depth", "width", "parameters"):
        promised, measured = getattr(promise, name), getattr(network.size, name)
        if promised is not None:
            checks.append(PromiseCheck(name, promised, measured, measured <= promised))
    return checks
