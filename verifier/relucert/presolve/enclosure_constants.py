"""What the compiled pass shares with its readers, which need not load numba for it."""

LANES = 16
#: Two ends, a state and an alias in each lane, and the tables that a pass reads.
BYTES_IN_A_SLOT = 21 * LANES + 100
TINY = 1e-140
#: A node's state: one side wins, or it is plainly open, or floats cannot tell.
FIRST, SECOND, OPEN, CLOSE_CALL = 0, 1, 2, 3
#: Per term, four times what rounding the weight, the product and the sum can lose.
ERROR = 2.0**-50
#: More than the products of a sum can lose near 0.
UNDERFLOW = 1e-250
#: A range this narrow, beside the size of its ends, is one value and some rounding.
FLAT = 1e-12
