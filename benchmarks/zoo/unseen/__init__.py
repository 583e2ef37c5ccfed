"""Members written without sight of the prover, which shaped none of its rules."""

from benchmarks.zoo.member import Member
from benchmarks.zoo.unseen.classics import Morphological, Slabs, Surpluses
from benchmarks.zoo.unseen.learned import Multiplexers, Patched
from benchmarks.zoo.unseen.norms import Duels, FiniteElements
from benchmarks.zoo.unseen.theorems import Kolmogorov, Sparsemax, Whitney

UNSEEN: dict[str, Member] = {
    "finite_elements": FiniteElements(),
    "duels": Duels(),
    "multiplexers": Multiplexers(),
    "patched": Patched(),
    "whitney": Whitney(),
    "kolmogorov": Kolmogorov(),
    "sparsemax": Sparsemax(),
    "slabs": Slabs(),
    "morphological": Morphological(),
    "surpluses": Surpluses(),
}
