"""What a valid certificate establishes, as values and in words."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from relucert_check.exact import End, Q, Range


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
    balls whose bound is also attained. `empty` counts the queries that have no case, and so claim
    nothing. `unchecked` says what the folder or its report states that was not checked.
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
    depth: int | None = None
    width: int | None = None
    parameters: int | None = None
    promises: Mapping[str, bool] = field(default_factory=dict)
    least_radius: End | None = None
    accuracy: tuple[Accuracy, ...] = ()

    @property
    def verdict(self) -> Literal["proved", "refuted", "unknown", "empty"]:
        if self.claim == "radii":
            undecided = [row.unknown for row in self.accuracy] or [self.total - self.proved]
            return "unknown" if any(undecided) else "proved"
        return "refuted" if self.refuted else "proved" if self.proved else "empty"

    @property
    def statement(self) -> str:
        lines = self._of_balls() if self.claim == "balls" else self._of_property()
        return "\n".join([*lines, self._scope()])

    def _of_balls(self) -> list[str]:
        balls = (
            f"{self.total:,} closed l-inf balls of radius {self.radius} around data.npz's samples"
        )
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
            lines.append(f"On the proved balls the margin is at least {self.least_margin}.")
        if self.exact_margins:
            lines.append(f"The margins of {self.exact_margins:,} balls are the exact worst case.")
        return lines

    def _of_property(self) -> list[str]:
        if self.refuted:
            return [
                "Certificate valid: the property is REFUTED. It does NOT hold.",
                "A point of one query's box in property.json meets one of that query's cases.",
            ]
        if not self.proved:
            return [
                "Certificate valid, but the claim is EMPTY. It says NOTHING about the network.",
                f"No query in property.json ({self.total:,} in all) has a case.",
            ]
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


def _plain(value: Any) -> Any:
    """Exact numbers become text."""
    if isinstance(value, Accuracy):
        value = value._asdict()
    if isinstance(value, Mapping):
        return {key: _plain(part) for key, part in value.items()}
    if isinstance(value, tuple | list):
        return [_plain(part) for part in value]
    return value if value is None or isinstance(value, int | str) else str(value)
