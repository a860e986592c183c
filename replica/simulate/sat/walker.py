"""Single flips of an assignment, with the number of violated clauses for energy.

Most proposals are refused, so each variable's cost is kept up to date and a proposal only reads it.
"""

from typing import NamedTuple

import numpy as np

from replica.simulate.metropolis import accept, implements, propose
from replica.simulate.problem import Array
from replica.simulate.sat.graph import Graph


class ClauseWalker(NamedTuple):
    weights: Array
    cost: Array  # for each variable, the clauses that its flip would break, less those that it would mend
    support: Array  # for each clause, the number of its true literals and the XOR of their variables
    variables: Array  # those of clause a run from starts[a] to starts[a + 1]
    starts: Array
    clauses: Array  # those of the literal with code l run from firsts[l] to firsts[l + 1]
    firsts: Array
    errors: Array


def start(graph: Graph, rng: np.random.Generator) -> ClauseWalker:
    """A walker at a random assignment."""
    weights = rng.choice(np.array([-1, 1], np.int8), graph.n)
    by_clause = [
        graph.codes[at : at + length * width].reshape(length, width).T.ravel() for at, length, width in graph.blocks
    ]
    codes, lengths = np.concatenate([graph.codes[:0], *by_clause]), np.repeat(graph.blocks[:, 1], graph.blocks[:, 2])
    variables, owners = codes >> 1, np.repeat(np.arange(len(lengths), dtype=np.uint32), lengths)
    true = (weights[variables] > 0) ^ (codes & 1 > 0)
    support = np.zeros((len(lengths), 2), np.uint32)
    support[:, 0] = np.bincount(owners[true], minlength=len(lengths))
    np.bitwise_xor.at(support[:, 1], owners[true], variables[true])
    breaks, mends = variables[true & (support[owners, 0] == 1)], variables[support[owners, 0] == 0]
    cost = np.bincount(breaks, minlength=graph.n) - np.bincount(mends, minlength=graph.n)
    starts, firsts = (np.cumsum([0, *sizes.tolist()]) for sizes in (lengths, np.bincount(codes, minlength=2 * graph.n)))
    clauses, errors = owners[np.argsort(codes, kind="stable")], np.array([np.sum(support[:, 0] == 0)])
    return ClauseWalker(weights, cost.astype(np.int32), support, variables, starts, clauses, firsts, errors)


@implements(propose, ClauseWalker)
def _propose(walker: ClauseWalker, i: int, temperature: float) -> float:
    return walker.cost[i]


@implements(accept, ClauseWalker)
def _accept(walker: ClauseWalker, i: int) -> int:
    weights, cost, support, variables, starts, clauses, firsts, errors = walker
    change, was_true = cost[i], 2 * i + (weights[i] < 0)
    for code, step in ((was_true, -1), (was_true ^ 1, 1)):
        for a in clauses[firsts[code] : firsts[code + 1]]:
            without, with_it = support[a, 1] ^ np.uint32(i if step < 0 else 0), support[a, 1] ^ np.uint32(i)
            others = support[a, 0] - (step < 0)
            support[a, 0], support[a, 1] = others + (step > 0), with_it
            if others == 1:
                cost[without] -= step
            elif others == 0:
                for j in variables[starts[a] : starts[a + 1]]:
                    cost[j] += step
    weights[i], cost[i] = -weights[i], -change
    errors[0] += change
    return errors[0]
