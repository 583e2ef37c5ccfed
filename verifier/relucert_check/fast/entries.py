"""Confirms entries in batches, on all cores."""

from typing import Any

from relucert_check.engine import Flat, Job, confirm_job
from relucert_check.errors import CheckError
from relucert_check.fast.cores import cores, spread
from relucert_check.fast.engine import unlisted_tables
from relucert_check.fast.lanes import WIDTH
from relucert_check.fast.leaves import LeafTables
from relucert_check.fast.ranges import Passes
from relucert_check.fast.region import FastRegion, Shared
from relucert_check.fast.shares import shares_of
from relucert_check.fast.tables import Unfit
from relucert_check.forms import Box

MANY_RELAXATIONS = 1_000


def _names(job: Job) -> list[Any]:
    """Of its steps, which may be malformed."""
    steps = job.steps if isinstance(job.steps, list) else []
    return [step[0] for step in steps if isinstance(step, list) and step]


def _parts(job: Job) -> int:
    return cores() if _names(job).count("relax") >= MANY_RELAXATIONS else 1


def _needs_ranges(job: Job, has_shares: bool) -> bool:
    needy = sum(name not in ("relax", "split", "case", "expand") for name in _names(job))
    return needy > has_shares * unlisted_tables(job)


def confirm(flat: Flat, jobs: list[Job], parallel: bool) -> None:
    passes, parts = Passes(flat), list(map(_parts, jobs))
    whole = [job for job, count in zip(jobs, parts, strict=True) if count == 1]
    batches = [(whole[i : i + WIDTH], 0, 1) for i in range(0, len(whole), WIDTH)]
    for job, count in zip(jobs, parts, strict=True):
        batches += [([job], part, count) for part in range(count) if count > 1]
    leaves = LeafTables(flat.graph)
    shares = shares_of(flat) if any(map(unlisted_tables, jobs)) else None
    by_cases: dict[int, Shared] = {}

    def confirm_batch(i: int) -> None:
        batch, part, count = batches[i]
        boxes = [job.box() for job in batch]
        points = [Box(job.worst, job.worst) for job in batch if job.worst is not None]
        ranged = boxes if count == 1 and any(_needs_ranges(j, bool(shares)) for j in batch) else []
        if shares and any(map(unlisted_tables, batch)):
            shares.prepare(boxes)
        made = passes.run(ranged, "boxes") + passes.run(points, "points")
        ready = {(id(ranges.box.lower), id(ranges.box.upper)): ranges for ranges in made}
        if len(by_cases) > 256:
            by_cases.clear()
        for job, box in zip(batch, boxes, strict=True):
            if id(job.cases) not in by_cases:
                by_cases[id(job.cases)] = Shared(passes, flat.cases(job.cases), leaves)
            shared = by_cases[id(job.cases)]
            shared.ready, shared.shares, shared.part, shared.parts = ready, shares, part, count
            _confirm_job(flat, job, box, shared)

    # An empty batch comes first, so that a long one does not keep the workers from starting.
    if not whole:
        batches.insert(0, ([], 0, 1))
    list(spread(confirm_batch, len(batches), "the entries", parallel))


def _confirm_job(flat: Flat, job: Job, box: Box, shared: Shared) -> None:
    """Float gaps are a little wide, so a fact that fails by them gets a second, exact try."""
    for shared.float_gaps in (True, False):
        shared.relaxations, shared.used_float_gaps = 0, False
        try:
            return confirm_job(flat, job, FastRegion(shared, box))
        except (CheckError, Unfit):
            if not shared.used_float_gaps:
                raise
    raise AssertionError("the exact try uses no float gaps")
