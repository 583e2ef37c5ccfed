"""Ordinary memorizers whose abs, max, min and clips are spelled by hand.

They were written without sight of the prover. λ is the l∞ separation, and μ is the radius.
"""

from benchmarks.zoo.member import Member
from benchmarks.zoo.spelled.boxes import (
    DetourBoxes,
    PivotBoxChain,
    PrefixThermometer,
    ScrambledTables,
    StaggeredVetoes,
    TrapezoidBits,
)
from benchmarks.zoo.spelled.cones import (
    ButterflyCones,
    EnvelopeMidpoint,
    HighestAndLowest,
    PairNormPlateaus,
    WorstRow,
)
from benchmarks.zoo.spelled.lines import (
    ClampedPrototypes,
    FourLineTents,
    GreedyRules,
    LineMedians,
    LineStaircase,
)
from benchmarks.zoo.spelled.neighbours import (
    CentredEuclidDuels,
    HistogramOverlap,
    RunnerUpMargin,
    SupByComplements,
    TernaryL1,
)
from benchmarks.zoo.spelled.running import (
    BlockwiseBudget,
    CappedLedger,
    EuclidRunningMax,
    RunningL1Lanes,
    StreamedSup,
)

SPELLED: dict[str, Member] = {
    "ternary_l1": TernaryL1(),
    "streamed_sup": StreamedSup(),
    "pivot_box_chain": PivotBoxChain(),
    "butterfly_cones": ButterflyCones(),
    "scrambled_tables": ScrambledTables(),
    "line_staircase": LineStaircase(),
    "euclid_running_max": EuclidRunningMax(),
    "trapezoid_bits": TrapezoidBits(),
    "staggered_vetoes": StaggeredVetoes(),
    "clamped_prototypes": ClampedPrototypes(),
    "blockwise_budget": BlockwiseBudget(),
    "pair_norm_plateaus": PairNormPlateaus(),
    "sup_by_complements": SupByComplements(),
    "histogram_overlap": HistogramOverlap(),
    "running_l1_lanes": RunningL1Lanes(),
    "detour_boxes": DetourBoxes(),
    "runner_up_margin": RunnerUpMargin(),
    "four_line_tents": FourLineTents(),
    "prefix_thermometer": PrefixThermometer(),
    "greedy_rules": GreedyRules(),
    "envelope_midpoint": EnvelopeMidpoint(),
    "centred_euclid_duels": CentredEuclidDuels(),
    "worst_row": WorstRow(),
    "line_medians": LineMedians(),
    "highest_and_lowest": HighestAndLowest(),
    "capped_ledger": CappedLedger(),
}
