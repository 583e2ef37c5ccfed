"""From a data set and a radius to a construction's network, and the check of its promises."""

from collections.abc import Sequence

from gmpy2 import mpq

from relucert.builder.construction import Construction, Promise, radius_limit
from relucert.formats.data.labels import match_labels
from relucert.formats.data.loading import DataSource, load_data
from relucert.formats.files import located
from relucert.model.dataset import DataSet
from relucert.model.errors import InputError
from relucert.model.float_mode import set_default_mode
from relucert.model.network import Network
from relucert.model.rationals import exact, readable
from relucert.model.results import PromiseCheck
from relucert.plugins import load_construction
from relucert.runner.progress import stage

DEFAULT_CONSTRUCTION = "robust"
DEFAULT_RADIUS = "99%"


def build(
    data: DataSource,
    *,
    construction: object = None,
    radius: object = DEFAULT_RADIUS,
    progress: bool = False,
) -> Network:
    """The construction's network for this data. It is not certified."""
    samples = load_data(data)
    plugin = chosen_construction(construction)
    return construct(plugin, samples, resolve_radius(radius, samples, plugin), progress)


def chosen_construction(construction: object) -> Construction:
    return load_construction(DEFAULT_CONSTRUCTION if construction is None else construction)


def resolve_radius(radius: object, data: DataSet, construction: Construction | None = None) -> mpq:
    """A number is absolute. Text that ends in % is a share of the construction's limit, or λ/2."""
    with located("the radius"):
        if isinstance(radius, str) and radius.strip().endswith("%"):
            value = exact(radius.strip()[:-1]) / 100 * radius_limit(construction, data)
        else:
            value = exact(radius)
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
    construction: Construction, data: DataSet, radius: mpq, progress: bool = False
) -> Network:
    check_radius(construction, data, radius)
    with stage("building the network", None, progress):
        network = construction.build(data.copy(), radius)
    set_default_mode()
    if not isinstance(network, Network):
        raise InputError(f"the construction returned {type(network).__name__}, not a Network")
    match_labels(data, network)
    return network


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
