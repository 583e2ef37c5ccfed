"""Exit statuses."""

from relucert.model.results import Verdict

OK = 0
FAILED = 1
BAD_INPUT = 2
UNKNOWN = 3
INTERNAL_ERROR = 70
INTERRUPTED = 130
TERMINATED = 143

OF_VERDICT = {Verdict.PROVED: OK, Verdict.REFUTED: FAILED, Verdict.UNKNOWN: UNKNOWN}
