"""How large an input may be. The page docs/data.md states these figures."""

from relucert.model.errors import InputError

MAX_SAMPLES = 1_000_000
MAX_FEATURES = 1_000_000
MAX_CELLS = 200_000_000
MAX_DISTINCT = 10_000_000
MAX_LAYERS = 4_000_000
MAX_TEXT_BYTES = 256 * 2**20
MAX_ARRAY_ENTRIES = 1_000_000_000
MAX_ARRAY_BYTES = 2 * 2**30


def check_limit(count: int, limit: int, what: str) -> None:
    if count > limit:
        raise InputError(f"{count:,} {what} are past the limit of {limit:,}; use a smaller input")


def check_table(samples: int, features: int) -> None:
    if samples == 0:
        raise InputError("there are no rows of data")
    if features == 0:
        raise InputError("there are no features; each row needs at least one number and a label")
    check_limit(samples, MAX_SAMPLES, "samples")
    check_limit(features, MAX_FEATURES, "features")
    check_limit(samples * features, MAX_CELLS, "coordinates")
