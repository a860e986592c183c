"""What the theory's commands promise to scripts: formats, exit codes and refusals."""

import json
import math
import subprocess
import sys
from pathlib import Path

import pytest

import replica
from replica.theory import curves, plan


def strict_json(text):
    return json.loads(text, parse_constant=lambda word: pytest.fail(f"{word} is not JSON"))


def test_csv_holds_the_table_of_the_library_at_full_precision(run):
    rows, table = run("entropy --alpha 0.3,0.5 --format csv").rows, replica.entropy(alpha=[0.3, 0.5])
    assert list(rows[0]) == list(table.columns)
    assert (table.columns[0], *table.columns[-4:]) == ("alpha", "error", "status", "reason", "note")
    assert [float(row["entropy"]) for row in rows] == list(table.entropy)


def test_the_default_format_is_an_aligned_table(run):
    header, line = run("entropy --alpha 0.5").out.splitlines()
    assert line[header.index("entropy") :].startswith("0.314390067 ")


def test_json_is_strict_and_records_every_setting(run):
    done = run("local-entropy --alpha 0.8 --distance 0.001,0.05 --format json")
    document = strict_json(done.out)
    gap, beyond = document["rows"]
    assert (done.code, gap["status"], gap["local_entropy"], beyond["y"]) == (0, "no-solution", None, "inf")
    assert document["meta"]["version"] == replica.__version__
    settings = document["meta"]["settings"]
    assert (settings["alpha"], settings["weights"], settings["tolerance"]) == ([0.8], "binary", 1e-8)


def test_out_saves_what_would_be_printed(run):
    assert run("entropy --alpha 0.5 --out rows.csv") == (0, "", "")
    assert Path("rows.csv").read_text() == run("entropy --alpha 0.5 --format csv").out
    assert run("entropy --alpha 0.5 --out rows.json").code == 0
    assert strict_json(Path("rows.json").read_text())["rows"][0]["status"] == "ok"


def test_several_parameters_make_a_grid(run):
    rows = run("entropy --alpha 0.1:0.3:3 --margin 0,0.5 --beta 1,2 --format csv").rows
    assert len({(row["alpha"], row["margin"], row["beta"]) for row in rows}) == len(rows) == 12
    assert rows[-1] == run("entropy --alpha 0.3 --margin 0.5 --beta 2 --format csv").rows[0]


@pytest.mark.parametrize(("option", "value"), [("margin", "-0.5"), ("margin", "-0.5:-0.1:2"), ("weights", "-1,0,1")])
def test_negative_numbers_need_no_equals_sign(run, option, value):
    spaced = run(f"entropy --{option} {value} --alpha 0.5")
    assert spaced.code == 0
    assert spaced == run(f"entropy --{option}={value} --alpha 0.5") != run("entropy --alpha 0.5")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("entropy", "--alpha"),
        ("entropy --alpha -0.1", "--alpha"),
        ("entropy --alpha nan", "--alpha"),
        ("entropy --alpha inf", "--alpha"),
        ("entropy --alpha ''", "--alpha"),
        ("entropy --alpha 0.1,,0.2", "--alpha"),
        ("entropy --alpha 0.1:0.5", "--alpha"),
        ("entropy --alpha 0.1:0.5:0", "--alpha"),
        ("entropy --alpha 0.1:0.5:2.5", "--alpha"),
        ("entropy --alpha 0:0.5:3:log", "--alpha"),
        ("entropy --alpha 0.1:0.5:3:cubic", "--alpha"),
        ("entropy --alpha 0:1:1e12", "--alpha"),
        ("local-entropy --alpha 0:1:5000 --distance 0.1:0.2:5000", "grid"),
        ("entropy --alpha 0.5 --margin 0:1:5000 --input-level 0.1:0.9:5000", "grid"),
        ("entropy --alpha 0.5 --weights 1", "--weights"),
        ("entropy --alpha 0.5 --weights 0,1,1", "--weights"),
        ("entropy --alpha 0.5 --weights 0,nan", "--weights"),
        ("entropy --alpha 0.5 --weights ternary", "--weights"),
        ("entropy --alpha 0.5 --input-level 0", "--input-level"),
        ("entropy --alpha 0.5 --input-level 0.5 --output-level 1", "--output-level"),
        ("entropy --alpha 0.5 --mean-weight 0.2", "--mean-weight"),
        ("entropy --alpha 0.5 --input-level 0.5 --mean-weight 1", "--mean-weight"),
        ("entropy --alpha 0.5 --margin 1e9", "--margin"),
        ("entropy --alpha 0.5 --constraint symmetric", "--margin"),
        ("entropy --alpha 0.5 --beta -1", "--beta"),
        ("entropy --alpha 0.5 --rsb -1", "--rsb"),
        ("entropy --alpha 0.5 --tolerance 0", "--tolerance"),
        ("entropy --alpha 0.5 --tolerance nan", "--tolerance"),
        ("entropy --alpha 0.5 --damping 1", "--damping"),
        ("entropy --alpha 0.5 --jobs 0", "--jobs"),
        ("entropy --alpha 0.5 --format xml", "--format"),
        ("entropy --alpha 0.5 --out missing/rows.csv", "--out"),
        ("entropy --alpha 0.5 --out .", "--out"),
        ("entropy --alpha 0.5 --plot missing/figure.png", "--plot"),
        ("entropy --alpha 0.5 --plot figure.txt", "--plot"),
        ("entropy --alpha 0.5 --alhpa 1", "--alhpa"),
        ("local-entropy --alpha 0.5 --distance -0.1", "--distance"),
        ("local-entropy --alpha 0.5 --distance 1.1", "--distance"),
        ("local-entropy --alpha 0.5 --distance 0.3 --weights 0,1", "--distance"),
        ("local-entropy --alpha 0.5 --y -1", "--y"),
        ("local-entropy --alpha 0.5 --reference solution --y inf", "--y"),
        ("local-entropy --alpha 0.5 --reference-margin 0.2", "--reference-margin"),
        ("coupled --alpha 0.5 --y auto", "--y"),
        ("stochastic --alpha 0.5 --beta 1 --norm 1", "--norm"),
        ("threshold spinodal", "--teacher"),
        ("threshold capacity --y 2", "--y"),
        ("threshold freezing", "freezing"),
        ("phase-diagram --over levels --values 2.5", "--values"),
        ("franz-parisi --alpha 0.5 --effort 0", "--effort"),
    ],
)
def test_bad_input_gets_one_line_before_any_work(run, monkeypatch, line, cause):
    monkeypatch.setattr(plan.Plan, "run", lambda self: pytest.fail("the work began"))
    code, out, err = run(line)
    assert (code, out, len(err.splitlines())) == (2, "", 1)
    assert cause in err


def test_a_refused_command_leaves_its_files_alone(run):
    Path("rows.csv").write_text("precious")
    assert run("entropy --out rows.csv --plot figure.png --alpha -1").code == 2
    assert [(path.name, path.read_text()) for path in Path().iterdir()] == [("rows.csv", "precious")]


def test_no_patterns_and_too_many_are_valid_questions(run):
    done = run("entropy --alpha 0,0.9,5 --format csv")
    assert (done.code, done.err) == (0, "")
    assert [row["status"] for row in done.rows] == ["ok", "unphysical", "no-solution"]
    assert float(done.rows[0]["entropy"]) == pytest.approx(math.log(2), abs=1e-12)


def interfere(monkeypatch, event):
    """Let `event` give the third row of the entropy."""
    entropy = curves.entropy

    def rows(*arguments, **keywords):
        return (event() if i == 2 else row for i, row in enumerate(entropy(*arguments, **keywords)))

    monkeypatch.setattr(curves, "entropy", rows)


def test_a_failed_row_is_kept_and_sets_the_exit_code(run, monkeypatch):
    interfere(monkeypatch, lambda: {"status": "failed", "reason": "lost", "note": "the branch was lost"})
    done = run("entropy --alpha 0.1:0.4:4 --format csv")
    assert done.code == 1
    assert [(row["status"], bool(row["entropy"])) for row in done.rows[1:]] == [
        ("ok", True),
        ("failed", False),
        ("ok", True),
    ]


def test_ctrl_c_keeps_the_finished_rows(run, monkeypatch):
    def interrupt():
        raise KeyboardInterrupt

    finished = run("entropy --alpha 0.1,0.2 --format csv").out
    interfere(monkeypatch, interrupt)
    done = run("entropy --alpha 0.1:0.4:4 --out rows.csv")
    assert (done.code, Path("rows.csv").read_text()) == (130, finished)
    assert "interrupted" in done.err
    with pytest.warns(UserWarning, match="interrupted"):
        assert list(replica.entropy(alpha=[0.1, 0.2, 0.3]).alpha) == [0.1, 0.2]


def test_a_whole_process_with_two_jobs_gives_the_same_rows(run):
    line = "local-entropy --alpha 0.6 --distance 0.01:0.2:5 --format csv"
    assert run(line).code == 0  # compiles: code that is fresh may differ in the last bit from code that is cached
    command, folder = [sys.executable, "-m", "replica", *line.split(), "--jobs"], Path(replica.__file__).parents[1]
    one, two = (subprocess.run([*command, jobs], capture_output=True, text=True, cwd=folder) for jobs in "12")
    assert (two.returncode, two.stdout, two.stderr) == (0, one.stdout, "")
    assert len(two.stdout.splitlines()) == 6


def test_verify_adds_its_column(run):
    (row,) = run("threshold capacity --verify --format csv").rows
    assert int(row["verified_digits"]) >= 8
