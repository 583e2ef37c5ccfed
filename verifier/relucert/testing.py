"""Assertions for users' own test suites."""

from typing import Any

from relucert.api import certify
from relucert.formats.data.loading import DataSource
from relucert.gate.slope import check_slope, checked_by_default
from relucert.gate.trial import Status, status_of, status_of_slope
from relucert.gate.witness import witness_lines
from relucert.model.float_mode import default_float_mode
from relucert.model.rationals import exact, readable
from relucert.model.results import Run

__all__ = ["assert_certified"]


@default_float_mode()
def assert_certified(
    data: DataSource, *, margin: object = None, lipschitz: bool | None = None, **options: Any
) -> Run:
    """Raise AssertionError unless every ball is proved and every promise is kept.

    `margin` is a further demand on the least proved margin. `lipschitz` says whether to prove a
    promised Lipschitz constant; as in the gate, the default is to do so on small data only. The
    other arguments are those of `relucert.certify`, whose result is returned.
    """
    __tracebackhide__ = True  # pytest then shows the caller's line.
    wanted = None if margin is None else exact(margin)
    run = certify(data, **options)
    status, reason = status_of(run)
    if status is not Status.PROVED:
        raise AssertionError("\n".join([f"{status}: {reason}", *witness_lines(run)]))
    if wanted is not None and run.margin < wanted:
        remedy = "" if run.settings.exact_margin else "; exact_margin=True finds the true one"
        raise AssertionError(
            f"the proved margin {readable(run.margin)} is below {readable(wanted)}{remedy}"
        )
    wants_slope = checked_by_default(run.data) if lipschitz is None else lipschitz
    if wants_slope and (slope := check_slope(run)):
        status, reason = status_of_slope(slope)
        if status is not Status.PROVED:
            pair = slope.witness_lines(run.network) if slope.broken else []
            raise AssertionError("\n".join([f"{status}: {reason}", *pair]))
    return run
