"""The compiled builder makes the plain graph, or else leaves the work to the plain rules."""

import json
from contextlib import suppress
from copy import deepcopy
from dataclasses import replace
from fractions import Fraction
from itertools import pairwise, permutations, product
from math import inf
from random import Random
from unittest.mock import patch

import numpy as np
import pytest

from relucert_check import CheckError, proof
from relucert_check.engine import Flat
from relucert_check.exact import INF, Q
from relucert_check.fast import builder, packed, words
from relucert_check.fast.arithmetic import TooLong
from relucert_check.fast.engine import LayerReader
from relucert_check.fast.graph import FastGraph
from relucert_check.fast.leaves import LeafTables
from relucert_check.fast.ranges import Passes
from relucert_check.fast.tables import Unfit
from relucert_check.forms import Box, from_terms
from relucert_check.graph import Graph
from relucert_check.network import read_network
from relucert_check.parsing import Folder, parse_json
from relucert_check.region import Ranges
from support.certificates import ABSOLUTE, network, write

pytestmark = pytest.mark.usefixtures("eager")
LINE = Box([Q(-2)], [Q(3)])
LIFT = ["lift", 1, ["0", 0, "1"], "2", [], []]


@pytest.fixture(autouse=True)
def few_slots(monkeypatch):
    """So that passing words are overwritten, and run out within a neuron."""
    monkeypatch.setattr(words, "PASSING", 32)


def read(folder, layers):
    return read_network(Folder(write(folder, network(layers), [])))


def parts(graph, outputs):
    nodes = [node and (*node, node.is_sum) for node in graph.nodes]
    return outputs, nodes, graph.lower, graph.upper


def plainly(net, hull, rewrites, kind=Graph):
    try:
        graph = kind(hull)
        return parts(graph, graph.flatten(net, rewrites))
    except CheckError:
        return None


def built(net, hull, rewrites, is_long):
    """None unless the compiled builder does it all."""
    with suppress(Unfit, TooLong):
        graph = Graph(hull)
        part = packed.Packed(hull, len(net.bias), is_long).run(net, rewrites)
        depth, outputs, _ = part.fill(graph)
        if max([len(net.matrices) - 1, *rewrites]) < depth:
            return parts(graph, outputs)
    return None


def compiled(net, hull, rewrites):
    """In words. Integers give the same, or nothing."""
    found = built(net, hull, rewrites, True)
    assert built(net, hull, rewrites, False) in (None, found)
    return found


def stopping(depth, row):
    """The compiled builder gives up at this neuron."""
    build_layer = builder.build_layer

    def until(pool, nodes, memo, lifts, values, matrix, bias, *given):
        if given[0] != depth or row >= len(bias):
            return build_layer(pool, nodes, memo, lifts, values, matrix, bias, *given)
        build_layer(pool, nodes, memo, lifts, values, matrix, bias[:row], *given)
        pool[builder.ROW] = row
        raise Unfit

    return patch.object(builder, "build_layer", until)


def sparse_layers(random, sizes):
    """Rows repeat, within a layer and between layers."""
    weights = [1, 1, 1, -1, -1, 2, Fraction(-1, 2), Fraction(2, 3)]
    layers = []
    for width, height in pairwise(sizes):
        rows = [[0] * width for _ in range(height)]
        for row in rows:
            for j in random.choices(range(width), k=random.choice((0, 1, 1, 1, 2, 2, 3, 9))):
                row[j] = random.choice(weights)
        layers.append((rows, [random.choice((0, 0, 0, 1, -1, Fraction(1, 3))) for _ in rows]))
    return layers


def random_step(random, size, depth=0, odd="1/2"):
    z = random.randrange(-1, size + 1)
    variables = sorted(random.choices(range(size + 1), k=random.randrange(3)))
    terms = [x for v in variables for x in (v, random.choice(["1", "-1", odd, "-3", "0"]))]
    form = [str(random.randint(-9, 2)), *terms]
    first, second = (
        [random_step(random, size, depth + 1, odd)] if random.random() < 0.3 and depth < 3 else []
        for _ in "ab"
    )
    lift = ["lift", z, form, random.choice(["1", "1", "3/2", "0", "-1"]), first, second]
    others = ["raise", z, random.randrange(3), form], ["name", variables], ["open", z]
    return random.choice([lift, lift, *others])


@pytest.mark.parametrize("seed", range(40))
def test_random_rewrites_and_misuses(tmp_path, monkeypatch, seed):
    monkeypatch.setattr(packed, "HELD_TERMS", 20)
    random, rewrites, outcomes = Random(seed), {}, set()
    net = read(tmp_path, sparse_layers(random, [3, 6, 5, 5, 4, 2]))
    hull = Box(
        [Q(-3), Q(-1, 2), Q(0) if seed % 3 else -INF], [Q(2), Q(7, 5), Q(1) if seed % 4 else INF]
    )
    size, odd = len(plainly(net, hull, {})[1]), f"{2**70 + 1}/{3**41}" if seed % 2 else "1/2"
    for _ in range(40):
        layer, row = random.randrange(6), random.randrange(6)
        trial = deepcopy(rewrites)
        steps = trial.setdefault(layer, {}).setdefault(row, [])
        steps.insert(0, random_step(random, random.randint(3, size), odd=odd))
        steps += [["keep"]] * (random.random() < 0.5)
        trial = {layer: dict(sorted(rows.items())) for layer, rows in trial.items()}
        expected = plainly(net, hull, trial)
        assert built(net, hull, trial, seed % 2) == expected
        with stopping(random.randrange(5), random.randrange(7)):
            assert plainly(net, hull, trial, FastGraph) == expected
        rewrites = trial if expected else rewrites
        outcomes.add(expected is None)
    assert True in outcomes


def valid_rewrites(random, net, hull):
    rewrites = {}
    for layer in range(1, len(net.matrices)):
        rows = rewrites[layer] = {}
        for row in range(4):
            for _ in range(4):
                rows[row] = [random_step(random, 6 * layer + 3)]
                if plainly(net, hull, rewrites):
                    break
                del rows[row]
    return rewrites


def nested(depth, inner=()):
    return [[*LIFT[:4], nested(depth - 1, inner), []]] if depth else [*inner]


LATTICE = ["lattice", [2], 0, 2, [[["0", "0", "1"]]]]  # Valid for the output of ABSOLUTE.
INNER = ["lattice", [0], 0, 2, [[["0", "1", "0"]]]]  # Valid for the first side of LIFT.
MISLISTED = [[v, 0, 2] for v in ([], [0], [3], [2, 2], [2, 1], [2] * 65, [-1], [True], 2)]
MISLISTED += [[[2], *xy] for xy in ((2, 0), (2, 2), (0, 3), (1, 3), (-1, 2), (0, 1))]
PLANE = LATTICE[4][0][0]
MISGROUPED = [], [[]], [[PLANE], []], [[PLANE[:2]]], [[[*PLANE, "0"]]], [[PLANE] * 1025], [PLANE]


@pytest.mark.parametrize(
    "steps",
    [
        [["lift", True, *LIFT[2:]]],
        [["lift", 2**70, *LIFT[2:]]],
        [["lift", 0, *LIFT[2:]]],
        *([["lift", 1, form, *LIFT[3:]]] for form in ("0", [], [0], [[]], ["0", 0], ["inf"])),
        *([["lift", 1, ["0", v, "1"], *LIFT[3:]]] for v in (False, "0", -1, 3, Q(0))),
        [[*LIFT[:3], 1, [], []]],
        [[*LIFT[:4], "", []]],
        [[*LIFT[:4], [["keep"]], []]],
        [LIFT[:5]],
        [["keep"], LIFT],
        [["raise", 1, True, ["-9"]]],
        [["raise", 1, 1, ["1"]]],
        *([["name", listed]] for listed in ([1, True], [1, 2], [-1], [3], "", None)),
        [["open", 1]],
        ["name"],
        nested(11),
        *([[*LIFT[:3], k, [], []]] for k in ("1/0", "1e1001", "-", "", f"-{2**70}", "0e0", "1//2")),
        *([["lattice", *arguments, [[["0", "0", "1"]]]]] for arguments in MISLISTED),
        *([["lattice", [2], 0, 2, groups]] for groups in MISGROUPED),
        nested(9, [INNER]),
    ],
)
def test_a_step_that_is_not_valid_gets_the_plain_message(tmp_path, steps):
    net, rewrites, messages = read(tmp_path, ABSOLUTE), {1: {0: steps}}, set()
    assert compiled(net, LINE, rewrites) is None
    for graph in (Graph(LINE), FastGraph(LINE)):
        with pytest.raises(CheckError) as failure:
            graph.flatten(net, rewrites)
        messages.add(str(failure.value))
    assert len(messages) == 1


def test_a_line_that_is_read_as_integers_means_what_its_json_means(tmp_path):
    random, net, read_as_integers = Random(0), read(tmp_path, ABSOLUTE), 0
    inner = ["lift", 2, ["-0.25", 0, "2/4", 1, "03"], "1.5", [LIFT], [["name", [0]]]]
    lattice = [*LATTICE[:4], [[PLANE, ["1e0", "0", "1"]], [[f"-{2**64}", "0", "0"]]]]
    steps = [lattice, ["raise", 1, 1, ["-9"]], inner, ["name", []]]
    steps += ["open", len(plainly(net, LINE, {1: {0: steps}})[1]) - 1], ["keep"]
    layer = {"layer": 1, "rewrites": [[0, steps]]}
    line = json.dumps(layer, separators=(",", ":")).encode() + b"\n"
    pieces = [b"", *(bytes([c]) for c in b'[]{},"-+/.0123e \n\\'), b"[]", b"0" * 17, b"9" * 18]
    pieces += [b',["keep"]', b",[0,[]]", b",[1,[]]", b"true"]
    for i in range(len(line)):
        for piece in [line[i : i + 1], *random.sample(pieces, 8)]:
            edited = line[:i] + piece + line[i + random.randrange(2) :]
            if found := LayerReader()(edited):
                depth, rows = proof._layer(parse_json(edited))
                assert found == (depth, rows)
                expected = plainly(net, LINE, {depth: rows})
                assert built(net, LINE, dict([found]), True) in (None, expected)
                read_as_integers += 1
    assert read_as_integers > 100
    assert compiled(net, LINE, dict([LayerReader()(line)])) is not None


def test_a_repeated_step_is_taken_as_the_first_was(tmp_path):
    """The steps differ in one word, and there are more of them than places to remember them."""
    random, net = (
        Random(0),
        read(tmp_path, [ABSOLUTE[0], ([[1, 3]] * 40, [-1] * 40), ([[1] * 40], [0])]),
    )

    def step():
        z, form = random.choice((1, 2)), [random.choice(("-9", "-9/2")), 0, random.choice("12")]
        form += [1, "-1", 2, "-1/3"][: random.choice((0, 0, 2, 4))]
        lift = ["lift", z, form, random.choice(("1", "1/2")), [], random.choice(([], [], [LIFT]))]
        return random.choice((lift, lift, ["raise", z, random.randrange(2), ["-9", *form[3:]]]))

    given = net, LINE, {1: {row: [step() for _ in range(12)] for row in range(40)}}
    assert compiled(*given) == plainly(*given) is not None


def test_the_deepest_nesting(tmp_path):
    given = read(tmp_path, ABSOLUTE), LINE, {1: {0: nested(10)}}
    assert compiled(*given) == plainly(*given) is not None


def test_a_repeated_row_sees_what_was_kept_meanwhile(tmp_path):
    net = read(tmp_path, [ABSOLUTE[0], ([[1, 1]] * 3, [-1] * 3), ([[1, 2, 4]], [0])])
    given = net, LINE, {1: {1: [["name", []], ["keep"]]}}
    assert compiled(*given) == plainly(*given) != plainly(net, LINE, {1: {1: [["name", []]]}})


@pytest.mark.parametrize("row", range(4))
def test_rationals_find_what_the_compiled_builder_kept_and_made(tmp_path, row):
    net = read(tmp_path, [ABSOLUTE[0], ([[1, 1]] * 4, [-1, -1, -2, -1]), ([[1, 2, 4, 8]], [0])])
    given = net, LINE, {1: {0: [["name", []], ["keep"]], 2: [["keep"]]}}
    with stopping(1, row):
        assert plainly(*given, FastGraph) == plainly(*given) is not None


def test_an_overflow_midway_begins_again_in_words(tmp_path):
    tiny = ["lift", 2, ["0", 0, f"1/{2**40 + 1}"], f"1/{2**40 - 1}", [], []]
    given = read(tmp_path, ABSOLUTE), LINE, {1: {0: [LIFT, tiny, ["name", []]]}}
    assert built(*given, False) is None
    assert compiled(*given) == plainly(*given, FastGraph) == plainly(*given) is not None


@pytest.mark.parametrize(("factor", "in_words"), [("2.5", False), (str(3**90), True)])
def test_a_long_number_in_the_rewrites_spares_the_try_in_integers(tmp_path, factor, in_words):
    net, steps = read(tmp_path, ABSOLUTE), {0: [[*LIFT[:3], factor, [], []]]}
    with patch.object(packed, "Packed", wraps=packed.Packed) as begun:
        found = plainly(net, LINE, {1: packed.Coded.of(steps)}, FastGraph)
    assert found == plainly(net, LINE, {1: steps}) is not None
    assert [call.args[2] for call in begun.call_args_list] == [in_words]


@pytest.mark.parametrize("bits", [words.MAX_BITS // 2 - 8, words.MAX_BITS // 2])
def test_the_longest_numbers_are_left_to_the_plain_rules(tmp_path, bits):
    net = read(tmp_path, [([[1]], [0]), ([[1]], [-1])])
    given = replace(net, values=[x * 2**bits for x in net.values]), LINE, {}
    assert (built(*given, True) is None) == (2 * bits >= words.MAX_BITS)
    assert plainly(*given, FastGraph) == plainly(*given) is not None


def test_an_interrupt_passes_through_the_compiled_builder(tmp_path):
    net = read(tmp_path, [([[Fraction(1, 3)]], [Fraction(1, 7)]), ([[1]], [0])])
    with patch("operator.add", side_effect=KeyboardInterrupt), pytest.raises(KeyboardInterrupt):
        built(net, LINE, {}, True)


def test_the_limits_of_a_lattice_can_be_reached(tmp_path):
    for steps in ([[*LATTICE[:4], [[PLANE] * 1024]]], nested(8, [INNER])):
        given = read(tmp_path, ABSOLUTE), LINE, {1: {0: steps}}
        assert compiled(*given) == plainly(*given) is not None


@pytest.mark.parametrize("fine", [1, 3**45])
def test_random_lattices_and_forged_ones(tmp_path, fine):
    """Rows Σ w·relu(plane) + x₂, on x₀ and x₁. A valid step comes first, and then a changed one."""
    random, outcomes = Random(fine), []
    for _ in range(40):
        planes = [[Fraction(random.randint(-2, 2), 2) for _ in "cab"] for _ in range(3)]
        planes = [[c / fine, a, random.choice((1, -1))] for c, a, _ in planes]
        weights = [random.choice((1, -1, 2, Fraction(-1, 3))) for _ in planes]
        first = [[a, b, 0] for _, a, b in planes], [c for c, _, _ in planes]
        first = [*first[0], [0, 0, 1]], [*first[1], 0]
        other = random.choice((weights, weights, weights, [*weights[:2], 3]))
        net = read(tmp_path, [first, ([[*weights, 1], [*other, 1]], [0, 1])])
        low = random.choice((Q(-2),) * 8 + (Q(2), -INF))
        hull = Box([low, Q(-7, 3), Q(-1)], [Q(2), Q(3), Q(1)])
        # A group for each choice in the maxima, with a plane for each choice in the minima.
        listed = random.sample([3, 4, 5], 3)
        scaled = [Fraction(w) / weights[listed[-1] - 3] for w in weights]
        choices = [[[0], [1]] if w > 0 else [[0, 1]] for w in scaled]
        groups = [
            [np.dot(np.multiply(on, scaled), planes).tolist() for on in product(*choice)]
            for choice in product(*choices)
        ]
        forged = deepcopy(groups)
        change = random.choice((0, 0, 1, -1)) * Fraction(1, 1000 * fine)
        random.choice(random.choice(forged))[random.randrange(3)] += change
        told = ([[[*map(str, h)] for h in group] for group in g] for g in (groups, forged))
        rewrites = {1: {row: [["lattice", listed, 0, 1, g]] for row, g in enumerate(told)}}
        expected = plainly(net, hull, rewrites)
        assert built(net, hull, rewrites, True) == expected
        assert fine > 1 or built(net, hull, rewrites, False) == expected
        outcomes.append(expected is None)
    assert 8 < sum(outcomes) < 32


def test_long_rows_are_sorted(tmp_path):
    random = Random(0)
    biases = [Fraction(i, 300) for i in range(300)]
    mixed = [[int(j == i) for j in range(300)] for i in random.sample(range(300), 300)]
    sums = [[random.randint(-1, 2) for _ in biases] for _ in range(3)]
    net = read(tmp_path, [([[1]] * 300, biases), (mixed, [0] * 300), (sums, [0] * 3)])
    assert compiled(net, LINE, {}) == plainly(net, LINE, {}) is not None


def test_ranges_in_words_of_long_sums_on_boxes_in_turn(tmp_path):
    random, fine = Random(0), Fraction(1, 3**45)
    ramps = [[random.choice((1, -1))] for _ in range(70)], [Fraction(i, 35) - 1 for i in range(70)]
    sums = [[random.randint(-2, 2) + fine for _ in range(70)] for _ in range(2)], [0, 1]
    net, hull = read(tmp_path, [ramps, sums, ([[1, -1]], [0])]), Box([-INF], [Q(3)])
    graph = FastGraph(hull)
    with patch("relucert_check.fast.graph.MAX_DENOMINATOR", inf):
        passes = Passes(Flat(graph, hull, graph.flatten(net, {1: {0: [["name", []]]}})))
    boxes = [Box([Q(i, 7)], [Q(i, 7) + r]) for i in (-3, 0, 5) for r in (0, Q(1, 9))] + [hull]
    pairs = [*zip(passes.run(boxes), [Ranges(graph, box) for box in boxes], strict=True)]
    assert passes.program.in_words
    for z, (fast, plain) in product(reversed(range(len(graph.nodes))), pairs):
        assert fast.range_of(z) == (plain.lower[z], plain.upper[z])


def test_numbers_near_64_bits_are_exact(tmp_path, monkeypatch):
    monkeypatch.setattr("relucert_check.fast.graph.MAX_DENOMINATOR", inf)
    random, fits = Random(0), set()
    for bits in [*range(4, 60, 2), *range(58, 67), *range(60, 65), 200] * 2:

        def large(bits=bits):
            x = random.choice((1, -1)) * (2 ** random.choice((1, bits)) + random.randint(-1, 1))
            return Fraction(x) ** random.choice((1, 1, -1))

        shapes = (1, 2), (2, 2), (2, 1)
        layers = [
            ([[large() for _ in range(n)] for _ in range(m)], [large() for _ in range(m)])
            for n, m in shapes
        ]
        net = read(tmp_path, layers)
        expected = plainly(net, LINE, {})
        assert compiled(net, LINE, {}) == plainly(net, LINE, {}, FastGraph) == expected
        fits.add(built(net, LINE, {}, False) is not None)
    assert fits == {True, False}


def assert_plain_ranges(passes, boxes):
    """Returns whether each row was exact."""
    graph, program, exact = passes.graph, passes.program, set()
    for box, fast in zip(boxes, passes.run(boxes), strict=True):
        plain = Ranges(graph, box)
        for row, z in reversed([*enumerate(program.variables)]):
            (low, high), scale = fast.ends[row].tolist(), fast.factor * program.scales.item(z)
            assert low == -inf or Q(low) / scale <= plain.lower[z]
            assert high == inf or Q(high) / scale >= plain.upper[z]
            exact.add(bool(fast.exact[row]))
        variables = np.arange(len(graph.nodes))
        for z, (low, high) in enumerate(fast.enclosures(variables).tolist()):
            assert low == -inf or Q(low) - abs(Q(low)) / 2**52 <= plain.lower[z]
            assert high == inf or Q(high) + abs(Q(high)) / 2**52 >= plain.upper[z]
        for z in reversed(range(len(graph.nodes))):
            assert (fast.lower[z], fast.upper[z]) == (plain.lower[z], plain.upper[z])
            assert z < graph.inputs or fast.winner(z) == plain.winner(z)
    return exact


@pytest.mark.parametrize("exact", [True, False, None])
@pytest.mark.parametrize("seed", range(12))
def test_a_pass_gives_the_plain_ranges(tmp_path, seed, exact):
    random = Random(seed)
    net = read(tmp_path, sparse_layers(random, [3, 8, 6, 6, 4]))
    hull = Box([Q(-3), Q(-7, 3), Q(-2) if seed % 3 else -INF], [Q(2), Q(17, 5), Q(4)])
    if seed % 4 == 3:  # The builder takes words, of which some can be shortened.
        hull = hull._replace(upper=[*hull.upper[:2], 4 + Q(1, 3**50)])
    graph = FastGraph(hull)
    rewrites = valid_rewrites(random, net, hull)
    with stopping(9 if exact else seed % 5, 3):
        passes = Passes(Flat(graph, hull, graph.flatten(net, rewrites)))
    corners = [[Q(random.randint(-14, 7), 7) for _ in range(3)] for _ in range(8)]
    boxes = [Box(x, [v + random.choice((0, Q(1, 2), 1)) for v in x]) for x in corners]
    boxes += [Box(x, x) for x in corners[:2]] + [hull]
    awkward = Box(corners[0], [x + Q(1, 3**40) for x in corners[0]])
    assert_plain_ranges(passes, [*boxes, awkward] if exact is None else boxes)


@pytest.mark.parametrize("hair", [Q(1, 4), Q(1, 3**50)])
def test_constant_sides_and_gaps_that_are_tighter_than_the_sides(hair):
    """`loose` is 0, but its range is wide. The gaps lack it."""
    graph, x = Graph(LINE), from_terms(Q(0), {0: Q(1)})
    loose = graph.relu(x).plus(graph.relu(x.times(Q(-1))), Q(-1)).plus(x, Q(-1))
    constants = [from_terms(c, {}) for c in (Q(0), hair, 1 - hair, 1 + hair, -1 - hair)]
    outputs = [
        from_terms(Q(0), {graph.maximum(a.plus(loose, i), b.plus(loose, j), b.plus(a, -1)): Q(1)})
        for a, b in permutations([*constants, x, x.shifted(hair)], 2)
        for i, j in ((0, 0), (3, 0), (0, 3))
    ]
    boxes = [Box([Q(low)], [Q(high)]) for low in range(-2, 3) for high in range(low, 3)]
    assert_plain_ranges(Passes(Flat(graph, LINE, outputs)), boxes)


@pytest.mark.parametrize("far", [Q(4), INF])
@pytest.mark.parametrize("named", [True, False])
def test_rows_near_53_bits_are_exact_or_enclosed(tmp_path, far, named):
    """Ramps, sums of them and a last layer, with large and with fine weights and boxes."""
    random, hull, mixed = Random(0), Box([Q(-4), -far], [far, far]), 0
    for bits in range(0, 40, 2):

        def odd(bits=bits):
            x = random.choice((1, -1)) * (2 ** random.choice((0, 0, bits)) + random.randrange(3))
            return Fraction(x) ** random.choice((1, 1, -1))

        ramps = [[odd(), 0], [0, odd()], [odd(), 0], [0, 1]], [odd(), 1, odd(), 0]
        sums = [[-abs(odd()) for _ in range(4)] for _ in range(3)], [3, 1, abs(odd())]
        net, graph = read(tmp_path, [ramps, sums, ([[odd(), 1, odd()]], [0])]), FastGraph(hull)
        rewrites = {1: {row: [["name", []]] for row in range(3 * named)}}
        passes = Passes(Flat(graph, hull, graph.flatten(net, rewrites)))
        for size in (3, 3**9, 3**20, 3**40):
            reach = 2 if far == 4 else random.choice((2, size))
            corner = [Q(random.randint(-size, reach * size), size) for _ in "xy"]
            boxes = [Box(corner, [x + r for x in corner]) for r in (0, 1)]
            mixed += assert_plain_ranges(passes, boxes) == {True, False}
    assert mixed > 10


@pytest.mark.parametrize("exact", [True, False])
def test_the_leaves_ruled_out_are_those_with_a_positive_floor(tmp_path, monkeypatch, exact):
    monkeypatch.setattr("relucert_check.fast.leaves.HELD_TERMS", 10)
    random, outcomes = Random(0), set()
    hull = Box([Q(-3)] * 3, [Q(3)] * 3)
    for _ in range(8):
        net, graph = read(tmp_path, sparse_layers(random, [3, 8, 6, 6, 4])), FastGraph(hull)
        passes = Passes(Flat(graph, hull, graph.flatten(net, valid_rewrites(random, net, hull))))
        corner = [Q(random.randint(-14, 7), 7) for _ in range(3)]
        unfit = [] if exact else [Box([Q(1, 3**40)] * 3, [Q(1)] * 3)]
        box, tables = Box(corner, [x + Q(1, 2) for x in corner]), LeafTables(graph)
        (fast, *_), plain = passes.run([box, *unfit]), Ranges(graph, box)
        for z in fast.program.variables[3:] * 4:
            others = {v: Q(random.randint(-2, 2)) for v in random.sample(fast.program.variables, 2)}
            f = from_terms(Q(random.randint(-4, 4), 2), {**others, z: Q(random.choice((1, -2)))})
            floors = [plain.of(graph.opened(f.replaced(z, leaf)))[0] for leaf in graph.leaves(z)]
            doubtful = tables.doubtful(fast, f, z, graph.leaves(z))
            assert doubtful == [i for i, floor in enumerate(floors) if floor <= 0]
            outcomes.update(floor <= 0 for floor in floors)
    assert outcomes == {True, False}


@pytest.mark.parametrize("kind", [Graph, FastGraph])
@pytest.mark.parametrize("power", [0, 61, 150, 450, 700, 1100])
def test_numbers_beyond_doubles_spoil_no_pass(tmp_path, monkeypatch, power, kind):
    """Sums of clamps, and what follows from them by weights up to 2^±power."""
    monkeypatch.setattr("relucert_check.fast.graph.MAX_DENOMINATOR", inf)
    random, n = Random(power), 6

    def wild(width, height):
        scales = [Fraction(2) ** random.choice((0, power, -power)) for _ in range(width + 1)]
        rows = [[random.randint(-2, 2) * x for x in scales] for _ in range(height)]
        return [row[1:] for row in rows], [row[0] for row in rows]

    ramps = [[1]] * n, [Fraction(1 - i, 2) for i in range(n)]
    clamps = [[-int(i == j) for j in range(n)] for i in range(n)], [Fraction(1, 3)] * n
    net, graph = read(tmp_path, [ramps, clamps, wild(n, 4), wild(4, 4), wild(4, 3)]), kind(LINE)
    passes = Passes(Flat(graph, LINE, graph.flatten(net, {})))
    boxes = [Box([Q(i, 5)], [Q(i, 5) + r]) for i in range(-10, 12) for r in (0, Q(1, 7))]
    assert_plain_ranges(passes, boxes)


@pytest.mark.parametrize("fine", [1, 3**45])
def test_many_steps_on_a_long_form(tmp_path, fine):
    """Some are of nodes that earlier ones made, and a name comes between them."""
    random, count = Random(0), builder.MANY + 40
    ramps = [[1]] * count, [Fraction(i, count) for i in range(count)]
    total = [[Fraction(random.choice((-2, 1, 3)), fine) for _ in range(count)]], [0]
    net, steps = read(tmp_path, [ramps, total]), []
    for made in range(count + 1, count + 300):
        node = random.choice((made - 1, random.randint(1, count)))
        steps.append(["lift", node, [str(made), 0, "1/2"], "1", [], []])
    steps.insert(250, ["name", list(range(20, count))])
    rewrites = {1: {0: steps}}
    assert compiled(net, LINE, rewrites) == plainly(net, LINE, rewrites) is not None
    assert fine > 1 or built(net, LINE, rewrites, False) is not None


@pytest.mark.parametrize("seed", range(6))
def test_recalls_between_the_steps_on_a_long_form(tmp_path, seed):
    """What the lifts owe the form must outlast each of its copies."""
    random, count = Random(seed), builder.MANY + 8
    ramps = [[1]] * count, [Fraction(i, count) for i in range(count)]
    net = read(tmp_path, [ramps, ([[1, 1] + [0] * (count - 2), [1] * count], [0, 0])])
    recall = ["recall", ["0", 1, "1", 2, "1"], "1"]
    steps = []
    for _ in range(6):
        nodes = random.sample(range(3, count), random.randint(1, 14))
        steps += [["lift", node, ["0", 0, "-1"], "1", [], []] for node in nodes]
        steps += [recall] * random.randint(1, 4)
    rewrites = {1: {0: [["name", []], ["keep"]], 1: steps}}
    assert compiled(net, LINE, rewrites) == plainly(net, LINE, rewrites) is not None
