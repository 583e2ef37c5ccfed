"""Balls that no neuron can share, and what follows when there are as many as there are neurons.

Two balls are *opposed* when no safe neuron is positive somewhere in both. Given k pairwise opposed
balls, each of k neurons touches exactly one of them, and so has to cover that one alone.
"""

from collections.abc import Iterable

import numpy as np

from relucert.model.query import Box
from relucert.tasks.paper.balls import PositiveBalls
from relucert.tasks.paper.neurons import Target
from relucert.tasks.paper.separator import Conflict, Separator

# Far balls are the likeliest to be opposed. A family that is missed costs time only.
_CANDIDATES = 2


def opposed_families(
    balls: PositiveBalls, separator: Separator, starts: Iterable[int], size: int
) -> list[list[int]]:
    """Families of `size` pairwise opposed balls, each grown from one of the starts."""
    touched = [Target.ball(target.centre, -balls.radius) for target in balls.targets]

    def are_opposed(first: int, second: int) -> bool:
        pair = [touched[first], touched[second]]
        return not separator.looks_possible(pair) and isinstance(separator.fit(pair), Conflict)

    def grown(family: list[int]) -> list[int]:
        if len(family) == size:
            return family
        distances = np.min([balls.rough_distances(ball, 1) for ball in family], axis=0)
        for far in np.argsort(-distances)[:_CANDIDATES].tolist():
            if far not in family and all(are_opposed(far, ball) for ball in family):
                return grown([*family, far])
        return []

    families: list[list[int]] = []
    for start in starts:
        if not any(start in family for family in families) and (family := grown([start])):
            families.append(family)
    return families


def shared_target(balls: PositiveBalls, family: Iterable[int]) -> Target:
    """Every neuron covers a ball of the family, so one that is centred in the family's hull."""
    centres = [balls.targets[ball].centre for ball in family]
    hull = Box.hull([Box(centre, centre) for centre in centres])
    ends = zip(hull.lower, hull.upper, strict=True)
    return Target(hull.centre, tuple(balls.radius - (high - low) / 2 for low, high in ends))
