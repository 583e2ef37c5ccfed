import random
import sys
from bisect import bisect_left, bisect_right

import numpy as np
import pytest
from gmpy2 import mpq

from relucert.model.number_line import NumberLine

SCALES = [mpq(1, 10), mpq(2) ** -1075, mpq(10) ** -400, mpq(sys.float_info.max) / 2, mpq(10) ** 400]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("side", "bisect"), [("left", bisect_left), ("right", bisect_right)])
def test_ranks_are_exact_near_ties_overflow_and_underflow(side, bisect):
    r = random.Random(0)

    def number(scales):
        return r.choice(scales) * (r.randrange(-4, 5) + mpq(r.randrange(-1, 2), 10**30))

    for _ in range(500):
        scales = r.sample(SCALES, r.randrange(1, 3))
        values, shift = sorted({number(scales) for _ in range(12)}), number(scales)
        ranks = NumberLine(values).rank(np.arange(len(values)), shift, side)
        assert ranks.tolist() == [bisect(values, value + shift) for value in values]
