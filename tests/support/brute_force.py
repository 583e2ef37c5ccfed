"""Answers to the two NP-hard problems by trying everything."""

from itertools import combinations, product

from relucert import Formula, Graph


def assignments(variables):
    return product(*((v, -v) for v in range(1, variables + 1)))


def literals_differ(clauses, assignment):
    return all(0 < sum(x in assignment for x in clause) < len(clause) for clause in clauses)


def is_nae_satisfiable(formula):
    return any(literals_differ(formula.clauses, a) for a in assignments(formula.variables))


def covers(edges, vertices):
    return all(u in vertices or v in vertices for u, v in edges)


def least_cover_size(graph):
    sizes = range(len(graph.vertices) + 1)
    return next(
        k for k in sizes if any(covers(graph.edges, c) for c in combinations(graph.vertices, k))
    )


def all_graphs(order):
    vertices = range(1, order + 1)
    pairs = list(combinations(vertices, 2))
    for size in range(len(pairs) + 1):
        yield from (Graph(vertices, edges) for edges in combinations(pairs, size))


def random_graph(rng, order, edges):
    vertices = range(1, order + 1)
    return Graph(vertices, rng.sample(list(combinations(vertices, 2)), edges))


def random_formula(rng, variables, clauses, widths):
    """Literals may repeat in a clause, and meet their opposites."""
    literals = [sign * v for v in range(1, variables + 1) for sign in (1, -1)]
    return Formula(variables, [rng.choices(literals, k=rng.choice(widths)) for _ in range(clauses)])
