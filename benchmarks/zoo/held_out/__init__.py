"""Members written without sight of the prover, whose rules they have since shaped."""

from benchmarks.zoo.held_out.analytic import ConvexDifference, Parzen, Spheres
from benchmarks.zoo.held_out.distances import Experts, LeakyPrototypes, NearestL1, SortedNeighbours
from benchmarks.zoo.held_out.features import Landmarks, RandomFeatures
from benchmarks.zoo.held_out.halfspaces import Polytopes, ResidualPeeling
from benchmarks.zoo.held_out.layered import InvertibleResnet, LogSoftmax
from benchmarks.zoo.held_out.lookups import BitExtraction, GridHash
from benchmarks.zoo.held_out.products import TensorSplines
from benchmarks.zoo.held_out.prototypes import Artmap, Cordic, Retrieval
from benchmarks.zoo.held_out.signals import Autoencoders, TernaryMemory, Warping
from benchmarks.zoo.held_out.symbolic import Automaton, Forest, Tsetlin
from benchmarks.zoo.member import Member

HELD_OUT: dict[str, Member] = {
    "sorted_neighbours": SortedNeighbours(),
    "nearest_l1": NearestL1(),
    "leaky_prototypes": LeakyPrototypes(),
    "experts": Experts(),
    "polytopes": Polytopes(),
    "residual_peeling": ResidualPeeling(),
    "grid_hash": GridHash(),
    "bit_extraction": BitExtraction(),
    "parzen": Parzen(),
    "spheres": Spheres(),
    "convex_difference": ConvexDifference(),
    "landmarks": Landmarks(),
    "random_features": RandomFeatures(),
    "tensor_splines": TensorSplines(),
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
}
