"""Encodings of a slice as a MILP or an SMT formula, and the solvers that take them."""
