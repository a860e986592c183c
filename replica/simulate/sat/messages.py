"""Belief propagation for clauses.

Without clause a, its literal j feels the field h_j = s_j H_j − u_aj, where H is a variable's total field and s = ±1
the literal's sign, and is true with probability q_j = 1/(1 + exp(−2h_j)). The clause sends literal i the field

    u_ai = −½ ln(1 − Π_{j≠i} (1 − q_j))

The chance that at least one of two is true, p + q(1 − p), builds that product without cancellation.
"""

import numpy as np

from replica.numerics.jit import jit
from replica.simulate.problem import Array
from replica.simulate.sat.graph import Graph, violated
from replica.simulate.special import HALF, ONE, ZERO, decay, f32, inlined, log, softplus

TWO = f32(2)
RUNS = 800  # the blocks are shuffled in this many runs, so that a large formula still streams through the cache
LEAST = f32(1e-15)  # the smallest probability, which caps a field at 17


class ClauseMessages:
    """One field for each literal of each clause. Each start has its own small fields and order of updates."""

    def __init__(self, graph: Graph, rng: np.random.Generator) -> None:
        runs = np.array_split(graph.blocks, np.clip(len(graph.blocks), 1, RUNS))
        self.graph = graph._replace(blocks=np.concatenate([runs[i] for i in rng.permutation(len(runs))]))
        self.fields = rng.random(len(graph.codes), f32) * f32(0.1)
        pulls = np.bincount(graph.codes, self.fields, 2 * graph.n)
        self.cavity = (pulls[::2] - pulls[1::2]).astype(f32)
        self._chances = np.zeros(graph.n, f32)
        self._scratch = np.empty((4, int((graph.blocks[:, 1:] + (1, 0)).prod(axis=1).max(initial=0))), f32)

    def sweep(self, prior: Array, damping: float) -> float:
        total = self.cavity + prior
        _sweep(self.graph.codes, self.graph.blocks, self.fields, total, f32(1 - damping), self._scratch)
        np.subtract(total, prior, out=self.cavity)
        return _largest_change(total, self._chances)

    def free_entropy(self, prior: Array) -> float:
        """(1/N) [Σ_i ln 2cosh H_i + Σ_a ln(1 − Π_j (1 − q_j)) − Σ_aj ln(cosh H_j / cosh h_j)]."""
        total = self.cavity + prior
        clauses = _clause_terms(self.graph.codes, self.graph.blocks, self.fields, total, self._scratch)
        return float(np.logaddexp(total, -total, dtype=float).sum() + clauses) / self.graph.n

    def decide(self, field: Array) -> Array:
        return np.copysign(ONE, field)

    def errors(self, weights: Array) -> int:
        return violated(self.graph.codes, self.graph.blocks, weights)


@inlined
def _chance(field: np.float32) -> np.float32:
    """The probability of +1 under `field`."""
    small = decay(TWO * abs(field))
    return (ONE if field > ZERO else small) / (ONE + small)


@inlined
def _signed(value: np.float32, code: int) -> np.float32:
    return -value if code & 1 else value


@inlined
def _listen(codes: Array, fields: Array, total: Array, width: int, scratch: Array) -> None:
    """Fill the scratch rows with one block's h, its q, and the chance that a literal before each is true."""
    h, q, before = scratch[0], scratch[1], scratch[2]
    for e in range(len(codes)):
        h[e] = total[codes[e] >> np.uint32(1)]
    for e in range(len(codes)):
        h[e] = _signed(h[e], codes[e]) - fields[e]
        q[e] = _chance(h[e])
    before[:width] = ZERO
    for start in range(0, len(codes), width):
        so_far, this, with_this = before[start:], q[start:], before[start + width :]
        for c in range(width):
            with_this[c] = so_far[c] + this[c] * (ONE - so_far[c])


@jit(_nrt=False)
def _sweep(codes: Array, blocks: Array, fields: Array, total: Array, step: float, scratch: Array) -> None:
    change, q, others, after = scratch[0], scratch[1], scratch[2], scratch[3]
    for b in range(len(blocks)):
        first, length, width = blocks[b]
        own, u = codes[first : first + length * width], fields[first : first + length * width]
        _listen(own, u, total, width, scratch)
        after[:width] = ZERO
        for j in range(length - 1, -1, -1):
            other, this = others[j * width :], q[j * width :]
            for c in range(width):
                other[c] += after[c] * (ONE - other[c])
                after[c] += this[c] * (ONE - after[c])
        for e in range(len(own)):
            moved = step * (-HALF * log(max(others[e], LEAST)) - u[e])
            u[e] += moved
            change[e] = _signed(moved, own[e])
        for e in range(len(own)):
            total[own[e] >> np.uint32(1)] += change[e]


@jit(_nrt=False)
def _clause_terms(codes: Array, blocks: Array, fields: Array, total: Array, scratch: Array) -> float:
    h, terms = scratch[0], 0.0
    for b in range(len(blocks)):
        first, length, width = blocks[b]
        own, u = codes[first : first + length * width], fields[first : first + length * width]
        _listen(own, u, total, width, scratch)
        satisfied = scratch[2, len(own) :]
        for c in range(width):
            terms += log(max(satisfied[c], LEAST))
        for e in range(len(own)):
            h[e] = u[e] + softplus(-TWO * (h[e] + u[e])) - softplus(-TWO * h[e])
        for e in range(len(own)):  # apart, because a sum in a fixed order is not vectorised
            terms -= h[e]
    return terms


@jit
def _largest_change(total: Array, chances: Array) -> float:
    """Bring `chances` up to date, and return the largest change of a mean."""
    largest = np.int32(0)  # the bits of positive floats sort as they do, and a maximum of integers is vectorised
    for i in range(len(total)):
        chance = _chance(total[i])
        largest = max(largest, f32(abs(chance - chances[i])).view(np.int32))
        chances[i] = chance
    return 2 * float(np.int32(largest).view(np.float32))
