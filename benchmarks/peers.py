"""Other verifiers on the whole network, one ball at a time. Nothing here imports relucert.

    python benchmarks/peers.py z3|omlt|marabou NETWORK BALLS.json SECONDS

A ball is {"lower": [...], "upper": [...], "code": k}, and is robust if |F − k| < 1/2 on it. Z3
reads the exact JSON network, and the others ONNX. Prints a verdict and the seconds for each ball.
"""

import json
import os
import sys
import time
from collections.abc import Callable
from fractions import Fraction
from pathlib import Path
from typing import Any

Ball = dict[str, Any]
Peer = Callable[[Ball], str]


def plain_z3(path: str, seconds: float) -> Peer:
    """Neurons are nested terms. With a variable for each, Z3 is over ten times slower."""
    import z3

    network = json.loads(Path(path).read_text())
    inputs = signals = [z3.Real(f"x{j}") for j in range(network["inputs"])]
    for depth, layer in enumerate(network["layers"], start=1):
        sums = [[z3.RealVal(bias)] for bias in layer["bias"]]
        for row, column, weight in layer["weights"]:
            sums[row].append(z3.RealVal(weight) * signals[column])
        signals = list(map(z3.Sum, sums))
        if depth < len(network["layers"]):
            signals = [z3.If(total > 0, total, 0) for total in signals]

    def decide(ball: Ball) -> str:
        solver = z3.Solver()
        solver.set(timeout=int(1000 * seconds))
        for x, low, high in zip(inputs, ball["lower"], ball["upper"], strict=True):
            solver.add(z3.RealVal(low) <= x, x <= z3.RealVal(high))
        twice_the_error = 2 * (signals[0] - ball["code"])
        solver.add(z3.Or(twice_the_error >= 1, twice_the_error <= -1))
        return {"unsat": "proved", "sat": "refuted"}.get(str(solver.check()), "unknown")

    return decide


def float_ranges(ball: Ball) -> list[tuple[float, float]]:
    ends = zip(ball["lower"], ball["upper"], strict=True)
    return [(float(Fraction(low)), float(Fraction(high))) for low, high in ends]


def omlt_highs(path: str, seconds: float) -> Peer:
    import onnx
    import pyomo.environ as pyo
    from omlt import OmltBlock
    from omlt.io import load_onnx_neural_network
    from omlt.neuralnet import ReluBigMFormulation
    from pyomo.contrib.solver.common.factory import SolverFactory

    file = onnx.load(path)

    def decide(ball: Ball) -> str:
        model = pyo.ConcreteModel()
        model.net = OmltBlock()
        network = load_onnx_neural_network(file, input_bounds=dict(enumerate(float_ranges(ball))))
        model.net.build_formulation(ReluBigMFormulation(network))
        error = model.net.outputs[0] - ball["code"]
        model.goal = pyo.Objective(expr=error)
        for sign in (1, -1):
            model.goal.expr = 0.5 + sign * error
            result = SolverFactory("highs").solve(
                model,
                time_limit=seconds / 2,
                load_solutions=False,
                raise_exception_on_nonoptimal_result=False,
            )
            if result.incumbent_objective is None:
                return "unknown"
            if result.incumbent_objective <= 0:
                return "refuted"
            if not result.objective_bound > 0:
                return "unknown"
        return "proved"

    return decide


def marabou(path: str, seconds: float) -> Peer:
    from maraboupy import Marabou

    options = Marabou.createOptions(verbosity=0, timeoutInSeconds=max(1, int(seconds / 2)))

    def decide(ball: Ball) -> str:
        for sign in (1, -1):
            network = Marabou.read_onnx(path)
            inputs = network.inputVars[0].flatten()
            for variable, (low, high) in zip(inputs, float_ranges(ball), strict=True):
                network.setLowerBound(variable, low)
                network.setUpperBound(variable, high)
            output = network.outputVars[0].flatten()[0]
            network.addInequality([output], [sign], sign * ball["code"] - 0.5)
            answer = network.solve(options=options, verbose=False)[0]
            if answer != "unsat":
                return "refuted" if answer == "sat" else "unknown"
        return "proved"

    return decide


def main(name: str, network: str, balls: str, seconds: str) -> None:
    # The peers' own chatter goes to standard error.
    results = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    decide = {"z3": plain_z3, "omlt": omlt_highs, "marabou": marabou}[name](network, float(seconds))
    for ball in json.loads(Path(balls).read_text()):
        start = time.perf_counter()
        print(decide(ball), time.perf_counter() - start, file=results, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
