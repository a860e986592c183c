"""What every curve of entropy against distance shares: its two limits, its events, its routes and its checks."""

import math
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice
from operator import attrgetter, itemgetter

import numpy as np

from replica.numerics import Array
from replica.numerics.solve.arcs import Node
from replica.numerics.solve.continuation import Branch
from replica.numerics.solve.outcomes import Ended, NotConverged, SearchFailed, Solution, State
from replica.numerics.solve.routes import Route
from replica.numerics.solve.solver import ROUNDING, Method, polish
from replica.numerics.solve.tracing import FOLD, LOST, Event
from replica.theory.actions.centring import CENTRED
from replica.theory.ensembles.ensemble import Ensemble, Found, once
from replica.theory.ensembles.equilibrium import BIAS, JAMMED, Equilibrium, Typical
from replica.theory.ensembles.polarisation import NO_OVERLAP, polarised
from replica.theory.status import NEGATIVE_ENTROPY, Outcome, Remark, Result, Row

BOUND, PLATEAU = Remark("bound", "the combinatorial bound"), Remark("plateau", "the equilibrium entropy")
GAP = "gap"  # the end of a branch at γ = 0
CAPPED = Remark("extrapolated", "the exponent stops short of zero external entropy")
NO_REFERENCE = Remark("no-reference", "negative external entropy: no such reference exists")
UNSTABLE_REFERENCE = Remark("unstable", "the reference has a negative replicon")
NEAREST = 1e-10  # the least distance from either end of the range, as a share of it
LOOK_AHEAD = 0.7  # how far past a point, in ln d, a branch that may fold is followed, for rival solutions
CAP = 1e3  # an exponent that is easy to follow
STIFF = 1e6  # and one that rounding makes hard to follow
_SMALL = 1e-5  # a deficit that is in its asymptotic range
_CHUNK = 256


def _loads(profile: Profile, shares: Iterable[float], unit: float) -> list[float]:
    return [share * unit for share in shares if isinstance(profile.equilibrium.solve(share * unit), Solution)]


def _larger_loads(profile: Profile) -> list[float]:
    full = profile.equilibrium.crossing("entropy")
    loads = _loads(profile, (0.6, 0.9), full["alpha"] if full else 10 * profile.alpha)
    return [load for load in loads if load > profile.alpha]


LOWER_CAP = Route("cap", lambda profile: [CAP], "with the exponent capped, as it diverges where two references tie")
LARGER_LOAD = Route("alpha", _larger_loads, "from a larger load, at which the curve stays clear of the bound")
SMALLER_LOAD = Route(
    "alpha",
    lambda profile: _loads(profile, (0.85, 0.4), profile.alpha),
    "from a smaller load, at which the curve has no gap and the typical solutions are stable",
)


@dataclass(eq=False)
class Profile(Ensemble):
    """The entropy of the solutions at each distance from a reference, at one α.

    `y` is a number, inf, or "auto" for the zero of the external entropy. A `cap` holds a solved exponent down.
    """

    equilibrium: Equilibrium
    alpha: float
    y: float | str
    rsb: int = 0
    cap: float = field(default=math.inf, kw_only=True)

    def __post_init__(self) -> None:
        self.model, self.method = self.equilibrium.model, self.equilibrium.method
        self.infinite, self.auto = self.y == math.inf, self.y == "auto"
        self.fixed = None if isinstance(self.y, str) or self.infinite else self.y
        self._bounds: dict[float, tuple[float, float]] = {}

    @cached_property
    def _typical(self) -> Typical:
        return self.equilibrium.solve(self.alpha)

    @cached_property
    def typical(self) -> Solution:
        assert isinstance(self._typical, Solution)
        return self._typical

    def distances(self) -> list[float]:
        """Distances that show the whole curve."""
        return self.grid(self.model.prior.shown)

    def inside_typical(self) -> list[float] | None:
        """Distances up to that between typical solutions, if there are any."""
        with suppress(SearchFailed):  # which then happens to every row, and is reported there
            if isinstance(self._typical, Solution):
                return self.grid(0.999 * self._typical.values["V"] / 2)
        return None

    def grid(self, top: float) -> list[float]:
        """100 distances up to `top`, for a linear axis and a logarithmic one together."""
        least = 2.5e-6 * self.model.prior.least_step**2 * (1 if self.model.prior.countable else 10)
        near = np.geomspace(min(least, 1e-3 * top), top / 16, 55, endpoint=False)
        return [float(f"{d:.5g}") for d in (*near, *np.linspace(top / 16, top, 45))]

    def bounds(self, distances: Array) -> tuple[Array, Array]:
        """The combinatorial bound, and half its slope."""
        return self.model.bound(distances)

    def bound(self, distance: float) -> tuple[float, float]:
        if distance not in self._bounds:
            self._bounds[distance] = tuple(float(part[0]) for part in self.bounds(np.array([distance])))  # type: ignore[assignment]
        return self._bounds[distance]

    def rows(self, values: Iterable[float]) -> Iterator[Row]:
        distances = iter(values)
        while chunk := list(islice(distances, _CHUNK)):
            most, slopes = (part.tolist() for part in self.bounds(np.array(chunk)))
            self._bounds = dict(zip(chunk, zip(most, slopes, strict=True), strict=True))
            for bound, found in zip(most, super().rows(chunk), strict=True):
                yield found | {"bound": bound}

    def point(self, value: float) -> Outcome:
        prior = self.model.prior
        if not isinstance(self._typical, Solution):
            return self._typical
        if value == 0:
            if not self.holds_reference:
                return Ended("empty", "at distance 0 there is only the reference, which need not be a solution")
            return Result({"local_entropy": 0.0}, 0.0, limit=BOUND._replace(words="only the reference itself"))
        if value == prior.farthest and not prior.countable:
            return Ended("empty", "at distance 1 there is only the opposite of the reference, which has no volume")
        found = self.inside(min(value, (1 - NEAREST) * prior.farthest))
        if isinstance(found, Result) and found.limit == BOUND:
            most, slope = self.bound(value)
            return found._replace(
                columns={"local_entropy": most, "gamma": slope if value < prior.farthest else -math.inf}
            )
        return found

    def inside(self, distance: float) -> Outcome:
        """The outcome at a distance strictly inside the range, when typical solutions exist."""
        return super().point(distance)

    def attempts(self, value: float) -> Iterator[tuple[str, Found | None]]:
        if self.beyond_capacity and self.model.hard:
            yield "along the curve", self.direct(value)
            yield "by counting", Ended("beyond-capacity", "beyond capacity there are no solutions at any distance")
            return
        for way, found in super().attempts(value):
            if self.model.polarises and isinstance(found, Solution):
                # With no breaking, a solution that is left unstable is reported as such.
                found = polarised(found.map.system(found.state), found, self.method) or (
                    NO_OVERLAP if self.rsb else found
                )
            if (
                isinstance(found, Solution)
                and (excess := found.values["local_entropy"] - self.bound(value)[0]) > found.error
            ):
                found = found._replace(error=excess) if excess > self.method.enough else self.at_bound(excess)
            yield way, found

    @property
    def holds_reference(self) -> bool:
        """Whether the reference at distance 0 is itself a solution."""
        return self.model.prior.countable and self.model.hard and not self.beyond_capacity

    @property
    def beyond_capacity(self) -> bool:
        return self.model.prior.countable and self.typical.values["entropy"] < 0

    @cached_property
    def metastable(self) -> tuple[Remark, ...]:
        return self.equilibrium.faults(self.typical.values)

    def barely_coupled(self, state: State) -> bool:
        """Whether a start is near the typical solutions: its coupling recurs further in, and at a runaway bias."""
        typical = self.typical.values
        return state["V"] > 0.5 * typical["V"] and abs(state["bias"] - typical["bias"]) < math.sqrt(typical["Q"])

    @property
    def jams(self) -> Event:
        least, words = (
            1e-4 * NEAREST * self.model.prior.variance,
            "where the overlap between the solutions reaches their norm",
        )
        return Event(JAMMED, lambda x: x["V"] - max(least, 1e-3 * x["distance"]), words, unknown="V")

    def nears(self, limit: Remark) -> Event:
        return Event(limit.reason, lambda x: self.deficit(x, limit == PLATEAU) - self.method.tolerance / 2)

    def events(self, inwards: bool, repelled: bool = False) -> list[Event]:
        """What ends a branch. `inwards` is towards the distance between unrelated solutions."""
        model, events = self.model, [self.jams, self.nears(PLATEAU if inwards else BOUND)]
        if model.biased and not model.hard:
            events.insert(
                0,
                Event(
                    BIAS, self._both_labels, "from where the bias is infinite, and gives every pattern the same label"
                ),
            )
        if model.centred and not model.mirrored:
            events.insert(0, Event("centred", self._finite_delta, f"from where delta is infinite: {CENTRED}"))
        if repelled and not inwards and model.prior.countable:
            events.append(
                Event(NEGATIVE_ENTROPY.reason, self._entropy, "after its entropy has turned negative", final=False)
            )
        return events

    def _both_labels(self, values: State) -> float:
        """Positive until the bias is large, and the errors are just the patterns of one label."""
        level = self.model.labels.positive
        wrong = values["alpha"] * (1 - level if values["bias"] > 0 else level)
        return max(self.model.bias_room(values["bias"], values["Q"], 2), abs(values["energy"] - wrong) - 1e-4 * wrong)

    def _finite_delta(self, values: State) -> float:
        """With no breaking, positive until δ is so large that it takes every field to the middle of the window."""
        if "dq_hat1" in values or values.get("delta_over_V", 0.0) < 1e2:
            return 1.0
        return 1e3 + values["delta"] * self.model.annealed(values, values["V"]).curvature

    @staticmethod
    def _entropy(values: State) -> float:
        return values["local_entropy"] + values["beta"] * values["energy"] - values["log_prior"]

    def deficit(self, values: State, inwards: bool = False) -> float:
        """How far a solution lies from the plateau, or at most from the bound."""
        if inwards:
            return abs(self.typical.values["phi"] - values["local_entropy"])
        most = self.model.prior.trial_bound(values["distance"], values["gamma"], values["mu"], self.model.mean_weight)
        return abs(most - values["local_entropy"])

    def stays_saturated(self, values: State) -> bool:
        """Whether a curve that meets the bound here stays on it. It may leave if the best references change."""
        prior, gamma = self.model.prior, values.get("gamma", values.get("A", 0.0))
        if not prior.uneven or gamma < 0:
            return True
        if self.model.mean_weight is not None:
            return False
        counts = np.exp(prior.log_weights - gamma * np.subtract.outer(prior.values, prior.values) ** 2 / 2).sum(axis=1)
        steps, best = (
            np.diff(prior.values, prepend=-math.inf, append=math.inf),
            np.argsort(counts)[-2 if prior.uniform else -1 :],
        )
        nearest, likeliest = np.minimum(steps[:-1], steps[1:])[best], prior.log_weights[best] == prior.log_weights.max()
        return bool(nearest.max() < 1.01 * prior.least_step and likeliest.all())

    def plateau(self, error: float = 0.0) -> Result:
        typical = self.typical.values
        unstable = (Remark("unstable", "replicon < 0"),) * (typical["replicon"] < 0)
        faults = (NEGATIVE_ENTROPY,) * self.beyond_capacity + unstable + self.metastable
        return Result(
            {"local_entropy": typical["phi"], "gamma": 0.0}, error + self.typical.error, faults, limit=PLATEAU
        )

    def at_bound(self, error: float = 0.0) -> Result:
        """Its values are filled in by `point`."""
        return Result({}, error + 10 * ROUNDING, limit=BOUND)

    def centred(self, columns: Row, error: float) -> Result:
        """At the ceiling of a window, with no breaking."""
        if not self.model.prior.countable:
            return Result(columns, error, limit=Remark("centred", CENTRED))
        return Result(columns | {"external_entropy": -math.inf}, error, (NO_REFERENCE,), (Remark("centred", CENTRED),))

    def ended(self, branch: Branch, value: float, inwards: bool) -> Outcome:
        """The outcome at a value that a branch does not reach: the limit that it came close to, or else its end."""
        ending = branch.ending(value)
        if branch.nodes and (limit := self._limit(branch, value, inwards)):
            return limit
        # Where δ or an exponent diverges, rounding feigns folds.
        if ending.reason == FOLD and (
            (branch.end == LOST and self.infinite) or self._greatest_exponent(branch) > STIFF
        ):
            return NotConverged(LOST, "the branch was lost after a fold")
        if ending.reason == GAP and inwards:
            return Ended("unstable", ending.note + ", and meets an equilibrium that is not replica symmetric")
        return Ended(GAP, f"in the gap: {ending.note}") if ending.reason == GAP else ending

    @once
    def _greatest_exponent(self, branch: Branch) -> float:
        farthest = max(branch.nodes, key=lambda node: branch.direction * node.z[-1]).values
        return farthest.get("m1", farthest.get("y", 0.0))

    def _limit(self, branch: Branch, value: float, inwards: bool) -> Result | NotConverged | None:
        """The bound or the plateau, if the branch comes close enough to it by this value."""
        error, rate, closest = self._approach(branch, inwards)
        error *= math.exp(-rate * max(branch.ahead(closest, value), 0.0))
        if error > 0.9 * self.method.enough:
            return None
        if inwards or branch.parameter == "alpha" or self.stays_saturated(closest.values):
            return self.plateau(error) if inwards else self.at_bound(error)
        return NotConverged(
            LOST, f"the curve meets the bound at {closest.values['distance']:.4g}, but may leave it again"
        )

    @once
    def _approach(self, branch: Branch, inwards: bool) -> tuple[float, float, Node]:
        """The least deficit on a branch, the least rate at which its logarithm falls from there on, and that node.

        Rounding can end the approach to a limit, or send it astray, as an exponent or δ diverges. But the logarithm of
        a small deficit falls ever faster, so a chord of it locates the event, and errs on the safe side.
        """
        astray = branch.end == LOST or self.method.tolerance < self.method.enough
        deficits = [(self.deficit(node.values, inwards), node) for node in branch.nodes[0 if astray else -1 :]]
        least, closest = min(deficits, key=itemgetter(0))
        if branch.end != LOST:
            return least, 0.0, closest
        earlier = (
            each
            for each in reversed(deficits)
            if each[0] > 10 * least and branch.ahead(each[1], closest.values[branch.parameter]) > 0
        )
        before, rate = next(earlier, None), 0.0
        if before and least < _SMALL and not self.model.prior.uneven:  # whose curve may only touch the bound
            rate = math.log(before[0] / (least + ROUNDING) / 2) / branch.ahead(
                before[1], closest.values[branch.parameter]
            )
        if not inwards:  # the deficit is tight only where γ is that of the bound
            least = min(least, abs(self.bound(closest.values["distance"])[0] - closest.values["local_entropy"]))
        return least, max(rate, 0.0), closest

    def route_events(self, start: Solution) -> list[Event]:
        return self.events(inwards=False)

    def continued(self, start: Found, parameter: str, origin: float) -> Found | None:
        """Fewer patterns, and a larger exponent, can only bring a curve closer to the bound."""
        eased = parameter == "cap" or origin > self.alpha
        if parameter == "cap" and isinstance(start, Ended) and start.reason in (BIAS, JAMMED):
            return start  # the exponent is small there, and so the cap idle
        if not isinstance(start, Solution):
            return start if eased and isinstance(start, Result) and start.limit == BOUND else None
        if parameter == "cap":
            return self.lifted(start)
        branch = self.route_branch(start, parameter, self.route_events(start))
        if branch.reaches(self.alpha):
            return branch.solve(self.alpha, self.method)
        found = self.ended(branch, self.alpha, inwards=False)
        if eased:
            return found if isinstance(found, Result) or found.reason == "centred" else None
        return found if isinstance(found, Ended) else None

    def lifted(self, start: Solution) -> Solution | Result | None:
        """From a solution with a cap to the one without, where the exponent has used up the external entropy.

        That may take an exponent far beyond what rounding allows. The result is then the last solution on the way, and
        its error includes the entropy over the exponent, which bounds what a larger one could change.
        """
        system, tolerance = start.map.system(start.state), self.method.tolerance
        exponent = system.names[-1]

        def left(values: State) -> float:
            return values[exponent] / values["cap"] ** 2

        events = [Event("lifted", lambda x: left(x) - tolerance / 5), *self.events(inwards=False)]
        events.append(self.nears(PLATEAU))
        branch = Branch(
            system.at(start.state, "cap"),
            start.state,
            +1,
            events,
            through_folds=True,
            miss=0.08,
            max_nodes=50,
            coasts=True,
        )
        nodes = branch.nodes
        for node in branch:
            if node.values[exponent] > 1e5 and len(nodes) > 3 and abs(node.z[-1] - nodes[-4].z[-1]) < 0.3:
                break  # it crawls
        if inwards := branch.end == PLATEAU.reason:
            return self.plateau(self.deficit(nodes[-1].values, inwards))
        if branch.end == BOUND.reason:
            return self.at_bound(self.deficit(nodes[-1].values))
        states = [branch.state(node) for node in nodes if left(node.values) < 1e-5]
        states += [states[-1] | {"cap": math.inf}] if branch.end == "lifted" and states else []
        found: list[Solution] = []
        for near in reversed(states):
            if solution := polish(
                system.at(near), near, replace(self.method, tolerance=max(tolerance, left(near) / 3))
            ):
                found.append(solution._replace(error=solution.error + left(solution.values)))
                if solution.error < max(left(solution.values), Method.tolerance):
                    break
        return min(found, key=attrgetter("error"), default=None)

    def columns(self, values: State, y: float) -> Row:
        """Those that come before the order parameters."""
        found = {name: values[name] for name in ("local_entropy", "external_entropy", "gamma")} | {"y": y}
        if self.model.soft:
            found["energy"] = values["energy"]
        errors, own_bias = self.model.errors, values.get("reference_bias", values["bias"])
        found |= errors(values["R"], values["Q"], values["bias"])
        return found | errors(values["reference_R"], values["reference_Q"], own_bias, "reference_")

    def faults(self, solution: Solution, external: float) -> tuple[Remark, ...]:
        """The checks that a solution fails, given the entropy of its references if those can be counted."""
        values, slack = solution.values, 10 * max(solution.error, self.method.tolerance)
        checks = {
            NEGATIVE_ENTROPY: self.model.prior.countable and self._entropy(values) < -solution.error,
            NO_REFERENCE: external < -slack,
            Remark("overcount", "more than the entropy of all solutions"): values["local_entropy"]
            > self.typical.values["phi"] + slack,
        }
        return tuple(fault for fault, fails in checks.items() if fails) + self.metastable
