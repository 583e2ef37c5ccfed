"""The largest radius, on a ladder of shares of λ/2, that is proved in float32."""

from bisect import bisect_left
from dataclasses import replace

from gmpy2 import mpq

from relucert.builder.construction import Construction
from relucert.model.errors import InputError, UndecidedError
from relucert.model.float_weights import holds_a_float32_point, round_weights
from relucert.runner.job import BATCH
from relucert.runner.progress import stage
from relucert.tasks.balls import BallProblem
from relucert.tasks.build import construct

# 0, 1%, 10%, ..., 90%, then 95%, 98%, 99%, 99.5% and so on.
_SHARES = [
    mpq(0),
    mpq(1, 100),
    *(mpq(tenths, 10) for tenths in range(1, 10)),
    *(1 - mpq(gap, 10**digits) for digits in range(2, 9) for gap in (5, 2, 1)),
]


def largest_float32_radius(
    problem: BallProblem, construction: Construction | None, is_proved: bool, progress: bool
) -> mpq | None:
    """A construction is built again for each radius. The run's own radius counts if proved."""
    proved = [problem.radius] if is_proved else []
    closest = problem.space.separation(problem.data)
    # Without a λ there is no limit to approach, so only smaller radii are tried.
    limit = problem.radius if closest is None else closest.distance / 2
    ladder = [share * limit for share in _SHARES]
    ladder = [r for r in ladder if (r > problem.radius if is_proved else r < problem.radius)]

    with stage("searching the float32 radius", len(ladder).bit_length(), progress) as tick:

        def fails(radius: mpq) -> bool:
            if holds := _filter_proves(replace(problem, radius=radius), construction):
                proved.append(radius)
            tick()
            return not holds

        bisect_left(ladder, True, key=fails)
    return max(proved, default=None)


def _filter_proves(problem: BallProblem, construction: Construction | None) -> bool:
    try:
        if construction is not None:
            network = construct(construction, problem.data, problem.radius, space=problem.space)
            problem = replace(problem, network=round_weights(network, "float32"))
        prover = problem.job().prover
    except (InputError, UndecidedError):
        # At this radius the weights or the sums are too large for float32.
        return False
    for start in range(0, len(problem.data), BATCH):
        queries = [problem[index].query for index in range(len(problem.data))[start:][:BATCH]]
        each = prover.ranges([query.box for query in queries], "queries")
        for query, ranges in zip(queries, each, strict=True):
            pieces = (prover.graph.conjunction(case)[0].form for case in query.cases)
            if min(map(ranges.float_end, pieces)) <= 0 or not holds_a_float32_point(query.box):
                return False
    return True
