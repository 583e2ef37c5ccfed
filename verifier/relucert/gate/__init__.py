"""The regression gate: suite → trials → comparison with the baseline → counterexamples → report."""
