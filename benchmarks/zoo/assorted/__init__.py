"""Memorizers of many kinds, written without sight of the prover."""

from ..member import Member
from .neighbours import (
    EnemyScaledNeighbour,
    HammingMaxnet,
    KnockoutWithLabels,
    QuarticMinkowski,
    VariationGrayBits,
)
from .regions import (
    BoundingBoxHierarchy,
    FeatureTrie,
    ShiftedTilings,
    SimplexCages,
    SlewLimitedScan,
)

ASSORTED: dict[str, Member] = {
    "enemy_scaled_neighbour": EnemyScaledNeighbour(),
    "quartic_minkowski": QuarticMinkowski(),
    "knockout_with_labels": KnockoutWithLabels(),
    "hamming_maxnet": HammingMaxnet(),
    "variation_gray_bits": VariationGrayBits(),
    "feature_trie": FeatureTrie(),
    "simplex_cages": SimplexCages(),
    "bounding_box_hierarchy": BoundingBoxHierarchy(),
    "slew_limited_scan": SlewLimitedScan(),
    "shifted_tilings": ShiftedTilings(),
}
