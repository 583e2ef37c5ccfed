"""Ordinary memorizers, written without sight of the prover."""

from ..member import Member
from .distances import (
    EuclideanScoresOnAFloor,
    MergedBoxesByHalfSums,
    PairNormCones,
    RunningMaxOverFeatures,
    SharedHingeManhattan,
)
from .plateaus import (
    BoxesInInstalments,
    LabelLanesOnPrefixSums,
    ProjectedStaircase,
    TrapezoidsToLabelBits,
    WalledCells,
)

UNSTUDIED: dict[str, Member] = {
    "shared_hinge_manhattan": SharedHingeManhattan(),
    "running_max_over_features": RunningMaxOverFeatures(),
    "euclidean_scores_on_a_floor": EuclideanScoresOnAFloor(),
    "pair_norm_cones": PairNormCones(),
    "merged_boxes_by_half_sums": MergedBoxesByHalfSums(),
    "boxes_in_instalments": BoxesInInstalments(),
    "label_lanes_on_prefix_sums": LabelLanesOnPrefixSums(),
    "trapezoids_to_label_bits": TrapezoidsToLabelBits(),
    "projected_staircase": ProjectedStaircase(),
    "walled_cells": WalledCells(),
}
