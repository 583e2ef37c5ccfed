"""Constructions that differ in kind, rewrites of any network, and faulty twins.

`construction("line")`, `construction("robust+shuffle")` and `construction("line+needle")` can be
given to `relucert.certify`. `python -m benchmarks.zoo` times them.
"""

from benchmarks.zoo.assorted import ASSORTED
from benchmarks.zoo.chains import Clamps, PrefixSums, Projected
from benchmarks.zoo.everyday import EVERYDAY
from benchmarks.zoo.held_out import HELD_OUT
from benchmarks.zoo.lines import Line, Staircase
from benchmarks.zoo.member import Member
from benchmarks.zoo.needle import Twin
from benchmarks.zoo.neighbours import NearestBlocks, NearestL2, NearestLinf
from benchmarks.zoo.rewrites import REWRITES, Rewritten
from benchmarks.zoo.spelled import SPELLED
from benchmarks.zoo.textbook import TEXTBOOK
from benchmarks.zoo.tree import Tree
from benchmarks.zoo.unseen import UNSEEN
from benchmarks.zoo.unstudied import UNSTUDIED
from benchmarks.zoo.votes import L1Votes, Pyramids, Trapezoids
from relucert import Construction
from relucert_constructions.robust import Robust

MEMBERS: dict[str, Member] = {
    "prefix_sums": PrefixSums(),
    "line": Line(),
    "nearest_l2": NearestL2(),
    "nearest_linf": NearestLinf(),
    "projected": Projected(),
    "l1_votes": L1Votes(),
    "pyramids": Pyramids(),
    "trapezoids": Trapezoids(),
    "nearest_blocks": NearestBlocks(),
    "staircase": Staircase(),
    "clamps": Clamps(),
    "tree": Tree(),
}
#: Written without sight of the prover.
BLIND = HELD_OUT | UNSEEN | SPELLED | UNSTUDIED | TEXTBOOK | ASSORTED | EVERYDAY


def construction(name: str) -> Construction:
    """A member or `robust`, then any rewrites or `needle`, joined by "+". Else a KeyError."""
    first, *changes = name.split("+")
    found: Construction = Robust() if first == "robust" else (MEMBERS | BLIND)[first]
    for change in changes:
        found = Twin(found) if change == "needle" else Rewritten(found, REWRITES[change])
    return found
