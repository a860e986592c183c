"""The pictures of real tables say what the physics says."""

import numpy as np
import pytest

import replica
from replica.cli.main import main
from replica.plot import theory


def words(ax):
    """What is written on the axes and in their legend."""
    return {text.get_text().replace("\n", " ") for text in (*ax.texts, *ax.get_legend().get_texts())}


def curve(ax, label):
    (line,) = (line for line in ax.lines if line.get_label() == label)
    return line.get_xydata().T


@pytest.fixture(scope="module")
def profiles():
    return replica.local_entropy(alpha=[0.77, 0.78, 0.8], distance=np.geomspace(1e-5, 0.2, 20))


def test_the_central_picture_shows_the_gap_and_the_threshold(profiles):
    ax = theory.plot_local_entropy(profiles[profiles["alpha"] < 0.8])
    assert (ax.get_xscale(), ax.get_yscale()) == ("log", "log")
    assert ax.get_legend().get_title().get_text().endswith("α = 0.774")
    assert np.isfinite(curve(ax, "α = 0.77")[1]).all()
    d, entropy = curve(ax, "α = 0.78")
    assert (np.isnan(entropy) == ((d > 5.82e-4) & (d < 3.44e-3))).all()
    d, bound = curve(ax, "all configurations")
    assert bound == pytest.approx(-d * np.log(d) - (1 - d) * np.log1p(-d))
    assert [inset.get_xscale() for inset in ax.child_axes] == ["linear"]


def test_negative_entropies_stay_in_view(profiles):
    ax = theory.plot_local_entropy(profiles)
    low, high = ax.get_ylim()
    assert low < profiles["local_entropy"].min() < 0 < profiles["local_entropy"].max() < high
    assert "unphysical" in words(ax)


def test_no_threshold_is_claimed_for_curves_on_one_side_or_an_unknown_model(profiles):
    for rows in (profiles[profiles["alpha"] > 0.775], profiles.assign(margin=0.01)):
        assert not theory.plot_local_entropy(rows).get_legend().get_title().get_text()


def test_a_teacher_adds_the_generalization_error():
    rows = replica.entropy(replica.Perceptron(teacher=True), alpha=[0.2, 0.6])
    ax = theory.plot_entropy(rows)
    assert "generalization error" in words(ax)
    assert any(list(line.get_ydata()) == list(rows["generalization_error"]) for line in ax.lines)


def test_each_phase_is_shaded_where_it_is_and_named():
    rows = replica.phase_diagram(over="margin", values=[0.5, -0.5, 0])
    ax = theory.plot_phase_diagram(rows)
    assert words(ax) >= {"dense regions of solutions", "dense regions broken up", "overlap gap", "no solutions"}
    regions = [shading.get_paths()[0] for shading in ax.collections]
    inside = [[region.contains_point((0, alpha)) for region in regions] for alpha in (0.7, 0.78, 0.79, 0.9)]
    assert inside == np.eye(4, dtype=bool).tolist()
    for text, region in zip(ax.texts, (regions[0], regions[-1]), strict=True):
        assert region.contains_point(text.get_position())


def test_a_student_generalizes_perfectly_from_its_transition_at_every_temperature():
    student = replica.Perceptron(teacher=True)
    ax = theory.plot_phase_diagram(replica.phase_diagram(student, over="temperature", values=[0.1, 0.3, 0.5]))
    assert words(ax) >= {"perfect generalization", "transition line", "spinodal line", "freezing line"}
    perfect = ax.collections[1].get_paths()[0]
    places = [(0.3, 1.3), (0.3, 1.36), (0.49, 1.5), (0.49, 1.6)]
    assert [perfect.contains_point(place) for place in places] == [False, True, False, True]
    assert perfect.contains_point(ax.texts[-1].get_position())


def test_only_a_student_with_no_margin_ends_at_its_teacher():
    student = replica.Perceptron(teacher=True)
    for over, values, last in (("levels", [2, 3], "perfect generalization"), ("margin", [0.2, 0.4], "no solutions")):
        assert last in words(
            theory.plot_phase_diagram(replica.phase_diagram(student, over=over, values=values), model=student)
        )


def test_a_y_that_is_a_result_does_not_split_the_curve():
    rows = replica.threshold("overlap-gap", [replica.Perceptron(margin=margin) for margin in (0, 0.5, 1)])
    assert rows["y"].nunique() > 1 and list(theory.plot_threshold(rows).lines[0].get_ydata()) == list(rows["alpha"])


def test_the_diagram_against_levels_gives_the_gain_of_each_state():
    rows = replica.phase_diagram(over="levels", values=[2, 3, 4])
    two, three, four = rows[rows["threshold"] == "capacity"]["alpha"]
    assert words(theory.plot_phase_diagram(rows)) >= {f"{three / two - 1:+.1%}", f"{four / three - 1:+.1%}"}


@pytest.mark.parametrize(
    ("weights", "over", "values", "phases"),
    [
        ("binary", "temperature", [0.1, 0.4], {"replica symmetric", "frozen", "freezing line"}),
        ("spherical", "margin", [-0.5, 0.5], {"replica symmetric", "broken symmetry", "no solutions"}),
    ],
)
def test_other_diagrams_have_their_own_phases(weights, over, values, phases):
    rows = replica.phase_diagram(replica.Perceptron(weights), over=over, values=values)
    assert words(theory.plot_phase_diagram(rows)) >= phases


@pytest.mark.parametrize(
    ("command", "name", "mark"),
    [
        ("coupled --alpha 0.7 --y 2 --distance 0.05,0.1", "a.png", b"\x89PNG"),
        ("stochastic --alpha 0.5 --beta 2 --norm 0.5,0.6", "a.pdf", b"/FontFile2"),  # TrueType, as journals ask
        ("threshold capacity --margin 0,0.5", "a.svg", b"<svg"),
    ],
)
def test_commands_draw_in_each_format(command, name, mark, tmp_path):
    assert main([*command.split(), "--plot", str(tmp_path / name)]) == 0
    assert mark in (tmp_path / name).read_bytes()
