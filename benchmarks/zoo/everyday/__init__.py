"""Memorizers that take an afternoon to write, made without sight of the prover."""

from ..member import Member
from .deep import MovingOrigin, NudgedRegrets, SquareRootBatches, TwoLargestOffsets
from .wide import HaarPairCodes, LongTailedKernel, NearestSegment, ProductCodebooks

EVERYDAY: dict[str, Member] = {
    "product_codebooks": ProductCodebooks(),
    "long_tailed_kernel": LongTailedKernel(),
    "haar_pair_codes": HaarPairCodes(),
    "nearest_segment": NearestSegment(),
    "moving_origin": MovingOrigin(),
    "nudged_regrets": NudgedRegrets(),
    "two_largest_offsets": TwoLargestOffsets(),
    "square_root_batches": SquareRootBatches(),
}
