"""The rules that turn a network's outputs into a label, and the margin of each."""

from collections.abc import Sequence
from enum import StrEnum

from gmpy2 import mpq

from relucert.model.query import Constraint
from relucert.model.rationals import HALF, ONE


class Decision(StrEnum):
    NEAREST = "nearest"
    SIGN = "sign"
    POSITIVE = "positive"
    ARGMAX = "argmax"

    @classmethod
    def of_scores(cls, outputs: int) -> tuple["Decision", tuple[str, ...]]:
        """The rule and labels of a trained model that names neither. One score is a logit."""
        return cls.ARGMAX if outputs > 1 else cls.POSITIVE, tuple(map(str, range(max(outputs, 2))))

    def failures(self, label: int, classes: int) -> tuple[Constraint, ...]:
        """The ways to miss the label at this position. The margin is the least of their values."""
        if self is Decision.NEAREST:
            code = label + 1
            return (
                Constraint({0: ONE}, constant=HALF - code),
                Constraint({0: -ONE}, constant=HALF + code),
            )
        if self is Decision.ARGMAX:
            others = (other for other in range(classes) if other != label)
            return tuple(Constraint({label: ONE, other: -ONE}) for other in others)
        zero_is_enough = self is Decision.POSITIVE and label == 0
        return (Constraint({0: ONE if label else -ONE}, strict=zero_is_enough),)

    def margin(self, outputs: Sequence[mpq], label: int, classes: int) -> mpq:
        return min(failure.value((), outputs) for failure in self.failures(label, classes))

    def label(self, outputs: Sequence[mpq], classes: int) -> int | None:
        """The position of the label that these outputs get. None for a tie or no label."""
        for label in range(classes):
            if not any(failure.holds((), outputs) for failure in self.failures(label, classes)):
                return label
        return None
