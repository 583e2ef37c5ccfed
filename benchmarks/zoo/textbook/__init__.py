"""Memorizers from textbook parts, written without sight of the prover."""

from ..member import Member
from .kernels import (
    LipschitzMidpoint,
    ParzenVotes,
    SawtoothSpheres,
    TopTwoNeighbour,
    VetoByTents,
)
from .tables import (
    ClampedRegister,
    CondensedVoronoi,
    CubesToHadamardWords,
    DecisionTreeLeaves,
    SnapAndHash,
)

TEXTBOOK: dict[str, Member] = {
    "lipschitz_midpoint": LipschitzMidpoint(),
    "top_two_neighbour": TopTwoNeighbour(),
    "sawtooth_spheres": SawtoothSpheres(),
    "parzen_votes": ParzenVotes(),
    "veto_by_tents": VetoByTents(),
    "decision_tree_leaves": DecisionTreeLeaves(),
    "condensed_voronoi": CondensedVoronoi(),
    "snap_and_hash": SnapAndHash(),
    "clamped_register": ClampedRegister(),
    "cubes_to_hadamard_words": CubesToHadamardWords(),
}
