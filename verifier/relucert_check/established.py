"""What a valid certificate establishes, as values and in words."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from decimal import ROUND_CEILING, ROUND_FLOOR, Context
from typing import Any, Literal, NamedTuple

from relucert_check.exact import INF, End, Q, Range

EMPTY = "Certificate valid, but the claim is EMPTY. It says NOTHING about the network."
LONGEST = 60  # Characters of a bound that the statement gives in full.


class Accuracy(NamedTuple):
    """How many samples have each status at a radius."""

    radius: Q
    robust: int
    refuted: int
    unknown: int
    mislabelled: int


@dataclass(frozen=True)
class Established:
    """`total`, `proved` and `refuted` count balls or queries. `sha256` is by file name.

    `least_margin` is the least lower bound on the proved balls, and `exact_margins` counts the
    balls whose bound is also attained. `empty` counts what claims nothing: a query with no case,
    or a sample with no proved ball. `lipschitz` has the two bounds on the constant. `unchecked`
    says what the folder or its report states that was not checked.
    """

    claim: str
    total: int
    proved: int
    refuted: int
    sha256: Mapping[str, str]
    radius: Q | None = None
    float32: bool = False
    least_margin: Q | None = None
    exact_margins: int = 0
    empty: int = 0
    unchecked: list[str] = field(default_factory=list)
    open: bool = False
    separation: Q | None = None
    units: tuple[Q, ...] | None = None
    clip: Range | None = None
    depth: int = 0
    width: int = 0
    parameters: int = 0
    promises: Mapping[str, bool] = field(default_factory=dict)
    least_radius: End | None = None
    exact_radii: int = 0
    accuracy: tuple[Accuracy, ...] = ()
    lipschitz: Range | None = None

    def __repr__(self) -> str:
        return f"Established({self.verdict!r}, {self.claim!r}, total={self.total})"

    @property
    def verdict(self) -> Literal["proved", "refuted", "empty"]:
        return "refuted" if self.refuted else "proved" if self.proved else "empty"

    @property
    def statement(self) -> str:
        lines = getattr(self, f"_of_{self.claim}")()
        return "\n".join([*lines, *self._setting(), self._scope()])

    def _of_balls(self) -> list[str]:
        kind = "open" if self.open else "closed"
        balls = (
            f"{self.total:,} {kind} l-inf balls of radius {self.radius} around data.npz's samples"
        )
        if self.empty:
            return [EMPTY, "The network has one label, which it gives everywhere."]
        if self.refuted:
            lines = [
                "Certificate valid: the claim is REFUTED. The network is NOT robust.",
                f"In {self.refuted:,} of the {balls}, there is a point where the sample's label "
                "does not win.",
            ]
            if self.proved:
                lines.append(f"At every point of the other {self.proved:,}, it wins.")
        else:
            lines = [
                "Certificate valid: the claim is proved.",
                f"The network gives the sample's label at every point of all {balls}.",
            ]
        if self.least_margin is not None:
            margin = _short(self.least_margin, ROUND_FLOOR)
            lines.append(f"On the proved balls the margin is at least {margin}.")
        if self.exact_margins:
            lines.append(f"The margins of {self.exact_margins:,} balls are the exact worst case.")
        if self.open and self.radius and 2 * self.radius == self.separation and not self.refuted:
            lines.append("So it holds on the closed balls of every radius below separation/2.")
        for kept, words in ((True, "Promises kept"), (False, "Promises NOT shown to be kept")):
            if names := [name for name, found in self.promises.items() if found is kept]:
                lines.append(f"{words}: {', '.join(names)}.")
        return lines

    def _of_radii(self) -> list[str]:
        lines = [
            "Certificate valid: the bounds on each sample's robust radius are proved."
            if self.proved
            else "Certificate valid, but the claim is EMPTY. It proves NO ball robust.",
            f"Of data.npz's {self.total:,} samples, {self.proved:,} have a proved l-inf ball, and "
            f"{self.exact_radii:,} have an exact radius.",
        ]
        if not self.accuracy and (left := self.total - self.exact_radii):
            lines.append(f"The run is INCOMPLETE: it leaves {left:,} of the radii open.")
        if self.proved and self.least_radius:
            reach = "any distance" if self.least_radius is INF else f"less than {self.least_radius}"
            lines.append(f"The network gives each sample's label at {reach} from it.")
        for radius, *counts in self.accuracy:
            named = zip(counts, Accuracy._fields[1:], strict=True)
            lines.append(f"At radius {radius}: {', '.join(f'{n:,} {what}' for n, what in named)}.")
        return lines

    def _of_norm(self) -> list[str]:
        if self.refuted:
            return ["Certificate valid: the claim is REFUTED. The network is NOT the l-inf norm."]
        return [
            "Certificate valid: the claim is proved.",
            f"The network's output is the l-inf norm at every point of R^{self.total // 2}.",
        ]

    def _of_lipschitz(self) -> list[str]:
        lower, upper = self.lipschitz or (0, INF)
        if self.empty:
            return [EMPTY, "Every Lipschitz constant lies between 0 and infinity."]
        low, high = _short(lower, ROUND_FLOOR), _short(upper, ROUND_CEILING)
        value = f"exactly {low}" if low == high else f"at least {low} and at most {high}"
        return [
            "Certificate valid: the claim is proved.",
            f"The network's global l-inf Lipschitz constant is {value}.",
        ]

    def _setting(self) -> Iterator[str]:
        if self.units:
            yield "Distances count each feature in its own unit, as proof.jsonl lists them."
        if self.clip:
            yield f"Only points count whose features lie from {self.clip[0]} to {self.clip[1]}."
        if self.separation is not None:
            yield f"The separation of the data is {self.separation}."
        yield (
            f"The network has depth {self.depth:,}, width {self.width:,} "
            f"and {self.parameters:,} parameters."
        )

    def _of_property(self) -> list[str]:
        if self.refuted:
            return [
                "Certificate valid: the property is REFUTED. It does NOT hold.",
                "A point of one query's box in property.json meets one of that query's cases.",
            ]
        if not self.proved:
            return [EMPTY, f"No query in property.json ({self.total:,} in all) has a case."]
        lines = [
            "Certificate valid: the property is proved.",
            f"No point of any query's box in property.json ({self.total:,} in all) meets one of "
            "that query's cases.",
        ]
        if self.empty:
            lines.append(f"Of these queries, {self.empty:,} have no case, and so claim nothing.")
        return lines

    def _scope(self) -> str:
        if not self.float32:
            return "This covers real arithmetic on the folder's weights, not float execution."
        scope = (
            "This covers float32 execution on float32 points, rounding to nearest with subnormals"
        )
        if self.refuted:
            return f"{scope}: proofs in any order of summation, witnesses in order of column."
        return f"{scope}, in any order of summation. It also covers real arithmetic."

    def to_json(self) -> dict[str, Any]:
        return {"verdict": self.verdict, **_plain(vars(self)), "statement": self.statement}


def _short(bound: End, rounding: str) -> str:
    if len(str(bound)) <= LONGEST:
        return str(bound)
    return f"{Context(15, rounding).divide(int(bound.numerator), int(bound.denominator)):g}"


def _plain(value: Any) -> Any:
    """Exact numbers become text."""
    if isinstance(value, Accuracy):
        value = value._asdict()
    if isinstance(value, Mapping):
        return {key: _plain(part) for key, part in value.items()}
    if isinstance(value, tuple | list):
        return [_plain(part) for part in value]
    return value if value is None or isinstance(value, int | str) else str(value)
