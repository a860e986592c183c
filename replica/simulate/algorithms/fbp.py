"""Focusing belief propagation: BP on y replicas, each tied with strength γ to a centre that is summed over.

By symmetry one replica stands for all. A variable of cavity magnetisation m gets, from the other replicas, the field

    atanh(tanh γ · tanh((y − 1) atanh(m tanh γ)))

It also reports a replica's distance from the centre, and the local entropy there, at the γ and y that gave a solution.
"""

import math

import numpy as np

from replica.numerics.jit import jit
from replica.simulate.problem import Array, Messages, Problem
from replica.simulate.search import Search
from replica.simulate.special import HALF, f32, inlined, softplus

MANY = 1e6  # replicas that stand for y = ∞
ROUNDS, SWEEPS, TOLERANCE = 8, 20, 0.02


@inlined
def _through(field: np.float32, gamma: np.float32) -> np.float32:
    """atanh(tanh γ tanh h), the field that crosses a coupling γ, in a form that no large field spoils."""
    size = abs(field)
    passed = min(size, gamma) + HALF * (softplus(f32(-2) * (size + gamma)) - softplus(f32(-2) * abs(size - gamma)))
    return np.copysign(passed, field)


@jit
def _focus(cavity: Array, gamma: float, y: float, prior: Array) -> None:
    for i in range(len(cavity)):
        prior[i] = _through(f32(y - 1) * _through(f32(cavity[i]), f32(gamma)), f32(gamma))


def _observe(messages: Messages, prior: Array, gamma: float, y: float) -> dict[str, float]:
    """A replica's mean distance d from the centre, and the entropy per variable of the solutions there.

    Given the centre r, a replica feels the field h + γr. Its entropy is BP's, less what the centre tells about it.
    """
    h = messages.cavity.astype(float)
    centre = np.tanh(y * np.arctanh(np.clip(np.tanh(gamma) * np.tanh(h), -1 + 1e-15, 1 - 1e-15)))
    chances, fields = np.stack([1 + centre, 1 - centre]) / 2, np.stack([h + gamma, -h + gamma])

    def entropy(field: Array) -> Array:
        return np.logaddexp(field, -field) - field * np.tanh(field)

    replica = messages.free_entropy(prior) - np.mean(prior * np.tanh(h + prior))
    told = np.mean(entropy(h + prior) - (chances * entropy(fields)).sum(axis=0))
    overlap = (chances * np.tanh(fields)).sum(axis=0).mean()
    return {"distance": float(1 - overlap) / 2, "local_entropy": float(replica - told)}


def _settle(messages: Messages, prior: Array, gamma: float, y: float, damping: float) -> dict[str, float]:
    """`_observe`, once further sweeps no longer change it; NaN if they go on doing so."""
    unknown = last = {"distance": math.nan, "local_entropy": math.nan}
    for _ in range(ROUNDS):
        for _ in range(SWEEPS):
            _focus(messages.cavity, gamma, y, prior)
            messages.sweep(prior, damping)
        found = _observe(messages, prior, gamma, y)
        if math.isfinite(found["local_entropy"]) and all(
            math.isclose(found[name], last[name], rel_tol=TOLERANCE) for name in found
        ):
            return found
        last = found
    return unknown


def run(problem: Problem, search: Search) -> None:
    for ramp in search.attempts():
        messages = problem.messages(search.rng)
        prior = np.zeros_like(messages.cavity)
        for gamma, y in np.minimum(ramp, MANY).tolist():
            _focus(messages.cavity, gamma, y, prior)
            messages.sweep(prior, search.schedule.damping)
            if search.watch(messages, messages.cavity + prior):
                settled = _settle(messages, prior, gamma, y, search.schedule.damping)
                search.measures |= {"gamma": gamma, "y": y} | settled
                return
