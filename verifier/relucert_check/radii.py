"""The claim `radii`: bounds on each sample's distance from the failing points."""

from collections import Counter
from functools import cache, partial

from relucert_check.claims import HEADER, Bounds, Run, read_samples
from relucert_check.engine import Job
from relucert_check.errors import require, within
from relucert_check.established import Accuracy, Established
from relucert_check.exact import INF
from relucert_check.forms import Case
from relucert_check.parsing import end, flag, items, number
from relucert_check.proof import Entry, place_of
from relucert_check.subjects import failure_cases


def check_radii(run: Run) -> Established:
    (metric, setting), jobs = read_samples(run), []
    with within(HEADER):
        asked = [number(radius) for radius in items(run.proof.header.get("at", []), "at")]
        require(min(asked, default=0) >= 0, "a radius is negative")
    cases = cache(partial(failure_cases, run.network))
    for entry, k in zip(run.proof.entries, metric.data.positions, strict=True):
        with within(place_of(entry)):
            i, lower = entry["index"], end(entry.get("lower", "0"))
            closed, witness = flag(entry.get("closed", False), "closed"), INF
            if "steps" in entry:
                require(lower >= 0 if closed else lower > 0, "the ball is empty")
                ball = partial(metric.ball, i, lower, not closed)
                jobs.append(Job(place_of(entry), ball, cases(k), entry["steps"]))
            if "witness" in entry:
                run.confirm_witness(entry, metric.ball(i, INF), cases(k))
                witness = metric.distance(i, run.point(entry, "witness"))
            upper = witness
            if "nearest" in entry:
                _confirm_nearest(run, entry, cases(k))
                upper = metric.distance(i, run.point(entry, "nearest"))
            run.bounds.append(Bounds(lower, closed, upper, witness))
    run.confirm_steps(jobs)
    proved = sum(bool(job.cases) for job in jobs)
    tallies = [Counter(bounds.status_at(radius) for bounds in run.bounds) for radius in asked]
    return run.established(
        len(run.bounds),
        proved,
        0,
        empty=len(run.bounds) - proved,
        exact_radii=sum(bounds.lower == bounds.upper for bounds in run.bounds),
        least_radius=min(bounds.lower for bounds in run.bounds),
        accuracy=tuple(
            Accuracy(radius, *(tally[status] for status in Accuracy._fields[1:]))
            for radius, tally in zip(asked, tallies, strict=True)
        ),
        **setting,
    )


def _confirm_nearest(run: Run, entry: Entry, cases: list[Case]) -> None:
    """Where the network is affine between them, every point after `nearest` fails too."""
    near, far = run.point(entry, "nearest"), run.point(entry, "witness")
    layers = zip(run.network.layers(), run.network.sums(near), run.network.sums(far), strict=True)
    for (_, _, hidden), at_near, at_far in layers:
        flips = hidden and (at_near * at_far < 0).any()
        require(not flips, "a neuron changes sign between the nearest point and the witness")
    near, far = [*near, *at_near], [*far, *at_far]
    fails = any(g.form.at(near) <= 0 and g.holds(far) for (g,) in cases)
    require(fails, "no piece is at most 0 at the nearest point and fails at the witness")
