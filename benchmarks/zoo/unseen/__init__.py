"""Members written without sight of the prover. docs/constructions.md says which shaped a rule."""

from benchmarks.zoo.member import Member
from benchmarks.zoo.unseen.classics import Morphological, Slabs, Surpluses
from benchmarks.zoo.unseen.layered import InvertibleResnet, LogSoftmax
from benchmarks.zoo.unseen.learned import Multiplexers, Patched
from benchmarks.zoo.unseen.norms import Duels, FiniteElements
from benchmarks.zoo.unseen.prototypes import Artmap, Cordic, Retrieval
from benchmarks.zoo.unseen.signals import Autoencoders, TernaryMemory, Warping
from benchmarks.zoo.unseen.symbolic import Automaton, Forest, Tsetlin
from benchmarks.zoo.unseen.theorems import Kolmogorov, Sparsemax, Whitney

UNSEEN: dict[str, Member] = {
    "finite_elements": FiniteElements(),
    "duels": Duels(),
    "multiplexers": Multiplexers(),
    "patched": Patched(),
    "whitney": Whitney(),
    "kolmogorov": Kolmogorov(),
    "sparsemax": Sparsemax(),
    "tsetlin": Tsetlin(),
    "forest": Forest(),
    "automaton": Automaton(),
    "artmap": Artmap(),
    "cordic": Cordic(),
    "retrieval": Retrieval(),
    "log_softmax": LogSoftmax(),
    "invertible_resnet": InvertibleResnet(),
    "ternary_memory": TernaryMemory(),
    "warping": Warping(),
    "autoencoders": Autoencoders(),
    "slabs": Slabs(),
    "morphological": Morphological(),
    "surpluses": Surpluses(),
}
