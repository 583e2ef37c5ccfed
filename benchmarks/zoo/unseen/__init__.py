"""A second set of members written without sight of the prover, after those of `held_out`."""

from benchmarks.zoo.member import Member
from benchmarks.zoo.unseen.analytic import ConvexDifference, Parzen, Spheres
from benchmarks.zoo.unseen.features import Landmarks, RandomFeatures

UNSEEN: dict[str, Member] = {
    "parzen": Parzen(),
    "spheres": Spheres(),
    "convex_difference": ConvexDifference(),
    "landmarks": Landmarks(),
    "random_features": RandomFeatures(),
}
