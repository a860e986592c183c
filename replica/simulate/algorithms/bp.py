"""Belief propagation. It counts solutions instead of seeking one; its weights are each marginal's likeliest value."""

import math

import numpy as np

from replica.simulate.committee.amp import CommitteeAmp
from replica.simulate.perceptron.amp import Amp
from replica.simulate.perceptron.generalization import typical_generalization_error
from replica.simulate.problem import Problem, converge
from replica.simulate.search import Search

TOLERANCE = 1e-4


def run(problem: Problem, search: Search) -> None:
    messages = problem.messages(search.rng)
    if isinstance(messages, CommitteeAmp):
        messages.refine()
    prior = np.zeros_like(messages.cavity)
    limit = math.ceil(search.schedule.budget * search.effort)
    search.iterations, converged = converge(messages, prior, search.schedule.damping, TOLERANCE, limit)
    weights = messages.decide(messages.cavity)
    search.offer(weights, messages.errors(weights))
    entropy = messages.free_entropy(prior)
    if isinstance(messages, Amp):
        entropy -= messages.mean_log_prior()  # Shannon's
    if not isinstance(messages, CommitteeAmp) or messages.counts:
        converged &= math.isfinite(entropy)  # messages can also come to rest in a contradiction
    search.messages = messages if converged else None
    search.measures |= {"converged": converged, "entropy": entropy if converged else math.nan}
    if isinstance(messages, Amp | CommitteeAmp) and messages.patterns.teacher is not None:
        if not converged:
            error = math.nan
        elif isinstance(messages, Amp):
            error = typical_generalization_error(messages)
        else:
            error = messages.typical_generalization_error(search.rng)
        search.measures["typical_generalization_error"] = error
