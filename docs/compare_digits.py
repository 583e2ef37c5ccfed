"""Train an MLP on digits, and compare its certified accuracy with two constructions'.

python docs/compare_digits.py runs
"""

import argparse
from pathlib import Path

from sklearn.datasets import load_digits
from sklearn.neural_network import MLPClassifier

import relucert

RADII = ["0.5", "1", "2"]


def trained(pixels, digits):
    # Training wants pixels from 0 to 1. Dividing the first layer by 16 undoes that exactly.
    mlp = MLPClassifier([16], learning_rate_init=0.01, max_iter=1000, random_state=0)
    mlp.fit(pixels / 16, digits)
    weights = [mlp.coefs_[0].T / 16, mlp.coefs_[1].T]
    layers = zip(weights, mlp.intercepts_, strict=True)
    return relucert.Network.from_dense(layers, "argmax", mlp.classes_)


def compare(out, samples=None, jobs=None):
    pixels, digits = (part[:samples] for part in load_digits(return_X_y=True))
    subjects = {
        "mlp": {"network": trained(pixels, digits)},
        "robust": {"construction": "robust"},
        "shallow": {"construction": "shallow"},
    }
    print("network  radius  robust  refuted  unknown  mislabelled")
    for name, subject in subjects.items():
        relucert.robust_radii(
            (pixels, digits), **subject, at=RADII, clip="0:16", out=out / name, jobs=jobs
        )
        # The table is the checker's own count.
        for radius, robust, refuted, unknown, wrong in relucert.check(out / name).accuracy:
            print(f"{name:7}{float(radius):8}{robust:8}{refuted:9}{unknown:9}{wrong:13}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, help="gets a run folder for each network")
    parser.add_argument("--samples", type=int, help="use only the first so many")
    parser.add_argument("--jobs", type=int, help="processes (default: one per core)")
    compare(**vars(parser.parse_args()))
