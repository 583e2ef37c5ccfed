import random

import numpy as np
import pytest
from gmpy2 import mpq

import relucert
from relucert import Network


def random_network(rng, inputs, rank, width):
    def matrix(rows, columns):
        entries = [mpq(rng.randint(-99, 99), rng.randint(1, 9)) for _ in range(rows * columns)]
        return np.array(entries, dtype=object).reshape(rows, columns)

    first = matrix(width, rank) @ matrix(rank, inputs) if rank else 0 * matrix(width, inputs)
    layers = [(first, matrix(1, width)[0]), (matrix(1, width), [1])]
    return Network.from_dense([(w.tolist(), list(b)) for w, b in layers], "sign", "01")


@pytest.mark.parametrize(("inputs", "rank", "width"), [(1, 0, 1), (2, 1, 1), (5, 2, 9), (7, 6, 7)])
def test_a_first_layer_of_low_rank_collides_within_a_quarter(inputs, rank, width):
    network = random_network(random.Random(inputs), inputs, rank, width)
    found, data = relucert.collide(network), relucert.width_bound_data(inputs)
    assert found.rank == rank
    assert network.evaluate(found.points[0]) == network.evaluate(found.points[1]) == found.outputs
    assert len({data.label(ball) for ball in found.balls}) == 2
    for point, ball in zip(found.points, found.balls, strict=True):
        assert max(abs(a - b) for a, b in zip(point, data.point(ball), strict=True)) <= mpq(1, 4)


@pytest.mark.parametrize(("samples", "bound"), [(3, "2/3"), (4, "3/4"), (9, "2/3")])
def test_the_accuracy_bound_counts_whole_blocks_and_holds(samples, bound):
    network = random_network(random.Random(samples), 2, 1, 3)
    assert relucert.collide(network, samples=samples).accuracy_bound == mpq(bound)
    data = relucert.width_bound_data(2, samples)
    run = relucert.certify(data, network=network, radius="1/4", jobs=1)
    assert sum(ball.verdict == "proved" for ball in run.balls) <= mpq(bound) * samples


def test_full_rank_that_floats_would_miss_has_no_bound():
    nearly_equal = [[1, 1], [1, 1 + mpq(1, 10**40)]]
    found = relucert.collide(Network.from_dense([(nearly_equal, [0, 0]), ([[1, 1]], [0])]))
    assert (found.rank, found.points, found.accuracy_bound) == (2, None, None)


@pytest.mark.parametrize(("features", "samples"), [(1, 4), (2, 9), (3, 14)])
def test_the_blocks_are_distinct_and_one_apart(features, samples):
    data = relucert.width_bound_data(features, samples)
    assert len({data.point(i) for i in range(samples)}) == samples
    assert data.separation.distance == 1
