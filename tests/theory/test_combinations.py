"""Every ensemble with every option gives a sound row, or is refused with a reason."""

import math
from functools import partial

import numpy as np
import pytest

import replica
from replica import Constraint, Density, InputError, Loss, Perceptron

WINDOW = Constraint(lambda u: (u >= 0) & (u <= 2.5), steps=[0, 2.5])
HINGE = Loss(lambda u: 8 * np.maximum(-u, 0), steps=[0])

# Each option: the model, further keywords, a load below its capacity, and a distance inside its clusters.
OPTIONS = {
    "plain": (Perceptron(), {}, 0.5, 0.08),
    "alphabet": (Perceptron("-1,0,2"), {}, 0.6, 0.08),
    "bias": (Perceptron(input_level=0.2, output_level=0.3), {}, 0.5, 0.08),
    "mean weight": (Perceptron(input_level=0.2, mean_weight=0.3), {}, 0.5, 0.08),
    "teacher": (Perceptron(teacher=True), {}, 0.8, 0.08),
    "beta": (Perceptron(), {"beta": 5.0}, 0.5, 0.08),
    "symmetric": (Perceptron(constraint="symmetric", margin=1), {}, 1.0, 0.15),
    "spherical": (Perceptron("spherical"), {}, 0.7, 0.08),
    "own constraint": (Perceptron(constraint=WINDOW), {}, 0.5, 0.08),
    "own loss": (Perceptron(constraint=HINGE), {}, 0.5, 0.08),
    "prior": (Perceptron("-1,0,1", prior="4,1,4"), {}, 0.6, 0.08),
    "density": (Perceptron(Density(low=-1, high=1), margin=0.2), {}, 0.5, 0.05),
    "noise": (Perceptron(teacher=True, label_noise=0.05), {}, 0.6, 0.08),
    "other teacher": (Perceptron(teacher=True, teacher_weights="spherical"), {}, 0.7, 0.08),
    "named loss": (Perceptron(loss="linear"), {"beta": 12.0}, 0.5, 0.08),
    "outside": (Perceptron(constraint="outside", margin=0.3), {}, 1.0, 0.15),
    "square wave": (Perceptron(constraint="square-wave", margin=2), {}, 0.4, 0.15),
    "committee": (Perceptron(activation="relu"), {}, 0.5, 0.08),
}

STOCHASTIC = partial(replica.stochastic, beta=3.0, norm=0.5)
# Each ensemble: its function, its main column, and which of the load and the distance it takes.
ENSEMBLES = {
    "entropy": (replica.entropy, "entropy", 1),
    "free reference": (replica.local_entropy, "local_entropy", 2),
    "free reference, y = 2": (partial(replica.local_entropy, y=2, rsb=0), "local_entropy", 2),
    "solution reference": (partial(replica.local_entropy, reference="solution", y=2), "local_entropy", 2),
    "franz-parisi": (replica.franz_parisi, "local_entropy", 2),
    "coupled": (partial(replica.coupled, y=3), "free_entropy", 2),
    "stochastic": (STOCHASTIC, "clipped_error", 1),
    "around clipped weights": (STOCHASTIC, "local_entropy", 2),
    "own reference": (partial(replica.franz_parisi, reference_loss="errors", reference_beta=6), "local_entropy", 2),
    "stabilities": (partial(replica.stabilities, stability=0.9), "density", 1),
    "local energy": (replica.local_energy, "errors", 2),
    "dense, from a solution": (partial(replica.threshold, "dense", reference="solution"), "alpha", 0),
    "dense, from the largest margin": (partial(replica.threshold, "dense", reference="max-margin"), "alpha", 0),
} | {
    name: (partial(replica.threshold, name), "alpha", 0)
    for name in ("capacity", "transition", "dense", "instability", "spinodal", "overlap-gap")
}

REAL, TAUGHT = {"spherical", "density"}, {"teacher", "noise", "other teacher"}
NO_SYNAPSES = {"alphabet", "mean weight", "prior", "named loss", "committee", *REAL}
REFUSED = {
    "free reference": {"density"},
    "free reference, y = 2": {"density"},
    "stochastic": NO_SYNAPSES,
    "around clipped weights": NO_SYNAPSES,
    "dense": REAL,
    "dense, from a solution": REAL,
    "dense, from the largest margin": {"beta", "own loss", "named loss", "square wave", *REAL},
    "overlap-gap": REAL,
    "transition": set(OPTIONS) - TAUGHT,
    "spinodal": set(OPTIONS) - TAUGHT,
}
NO_SUCH_THRESHOLD = {("instability", each) for each in REAL}
NO_SUCH_THRESHOLD |= {("overlap-gap", each) for each in ("own loss", "named loss")}  # it falls as y grows
NO_SUCH_THRESHOLD |= {(name, each) for name in ("transition", "spinodal") for each in ("noise", "other teacher")}
UNSTABLE = {("dense, from a solution", "alphabet")}  # its first gap opens where y diverges


@pytest.mark.parametrize("option", OPTIONS)
@pytest.mark.parametrize("ensemble", ENSEMBLES)
def test_cell(ensemble, option):
    (function, main, takes), (model, keywords, alpha, distance) = ENSEMBLES[ensemble], OPTIONS[option]
    ask = partial(function, model, **keywords, **dict([("alpha", alpha), ("distance", distance)][:takes]))
    if option in REFUSED.get(ensemble, ()):
        with pytest.raises(InputError) as refusal:
            ask()
        assert refusal.value.parameter and len(refusal.value.cause.split()) > 4
        return
    (row,) = ask().to_dict("records")
    if (ensemble, option) in NO_SUCH_THRESHOLD:
        assert row["status"] == "no-solution" and row["note"] and math.isnan(row[main])
        return
    assert row["status"] == ("unphysical" if (ensemble, option) in UNSTABLE else "ok"), row["note"]
    assert row["error"] < 1e-8
    assert not [name for name, value in row.items() if isinstance(value, float) and math.isnan(value)]
    assert -math.inf < row[main] <= row.get("bound", 100)


@pytest.mark.parametrize("reference", ["free", "solution"])
def test_references_on_a_sphere_cannot_be_counted(reference):
    with pytest.raises(InputError, match="cannot be counted"):
        replica.local_entropy(Perceptron("spherical"), alpha=0.7, distance=0.08, reference=reference, y="auto")
