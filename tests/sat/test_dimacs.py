"""DIMACS files as they are really found, and the `sat` command."""

import bz2
import gzip
import lzma

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from replica import InputError
from replica.cli.main import main
from replica.simulate.sat.dimacs import read_dimacs, write_dimacs
from replica.simulate.sat.formula import Formula

quick = settings(derandomize=True, deadline=None, max_examples=300, database=None)
CLAUSES = [[1, -2, 3], [-1, -1], [2, -2], [4]]
CLEAN = b"p cnf 5 4\n1 -2 3 0\n-1 -1 0\n2 -2 0\n4 0\n"


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("dimacs") / "formula.cnf"

    def saved(content):
        path.write_bytes(content)
        return path

    return saved


def clauses_of(formula):
    return [formula.literals[formula.starts[a] : formula.starts[a + 1]].tolist() for a in range(formula.m)]


FORMS = {
    "clean": CLEAN,
    "comments": "c é 1 0\nc\n\np cnf 5 4 c p\ncomment\n1 -2\nc 9 0\n3 0 c 7\n-1 -1 0\n2 -2 0\n4 0\nc end".encode(),
    "one line": b"p cnf 5 4\n1 -2 3 0 -1 -1 0 2 -2 0 4 0",
    "tabs": b"  " + CLEAN.replace(b" ", b" \t"),
    "windows": b"\xef\xbb\xbf" + CLEAN.replace(b"\n", b"\r\n"),
    "old mac": b"c title\r" + CLEAN.replace(b"\n", b"\r"),
    "capitals and plus signs": b"C\n" + CLEAN.upper().replace(b" 3", b" +3"),
    "satlib": CLEAN + b"%\n0\n\n",
    "a lone zero at the end": CLEAN + b"0\n",
    "the header twice": b"p cnf 5  4\nc again\n" + CLEAN,
    "no last zero": CLEAN[:-3] + b"\n",
    "gzip": gzip.compress(CLEAN),
    "bzip2": bz2.compress(CLEAN),
    "xz": lzma.compress(CLEAN),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_formula(saved, form):
    formula = read_dimacs(saved(FORMS[form]))
    assert (formula.n, clauses_of(formula)) == (5, CLAUSES)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "line 1: expected the header"),
        (b"c\n1 2 0\n", "line 2: expected the header .* not '1 2 0'"),
        (b"p wcnf 2 1 9\n9 1 2 0\n", "line 1: expected the header"),
        (b"p cnf 2 1 2\n1 0\n", "line 1: expected the header"),
        (b"p cnf 2 1\n\n1 x 0\n", "line 3: 'x' is not a literal"),
        (b"p cnf 2 1\r\n1 cat 0\r\n", "line 2: 'cat' is not"),
        (b"p cnf 2 1\n1 2.0 0\n", "line 2: '2.0' is not"),
        (b"p cnf 2 1\n1-2 0\n", "line 2: '1-2' is not"),
        (b"p cnf 2 1\n1 -0\n", "line 2: '-0' is not"),
        (b"p cnf 2 1\np cnf 3 1\n1 0\n", "line 2: this header differs"),
        (b"p cnf 2 2\n1 0\np cnf 2 2\n2 0\n", "line 3: 'p' is not"),
        (b"p cnf 2 1\n0\n1 0\n", "line 3: the header promises 1 clauses"),
        (b"p cnf 2 2\n1 0\nc\n2 -3 0\n", "line 4: the literal '-3' is beyond the header's 2"),
        (b"p cnf 2 1\n4294967297 0\n", "line 2: the literal '4294967297' is beyond"),
        (b"c\np cnf 2 999999999999\n1 0\n", "line 2: the header promises 999999999999 clauses, and the file has 1"),
        (b"p cnf 2 1\n1 0\n\n2 0\n", "line 4: the header promises 1 clauses, and the file has 2"),
        (b"p cnf 2 1\n1 0\n%\n2 0\n", "line 3: '%' ends the formula"),
        (b"p cnf 20 1\n1 2", "line 2: the file ends inside a clause"),
        (b"p cnf 999999999999 1\n1 0\n", "line 1: .* the limit is"),
        (CLEAN.decode().encode("utf-16"), "not plain text"),
        (gzip.compress(CLEAN)[:-9], "cut short"),
    ],
)
def test_a_fault_is_reported_with_its_line(saved, content, cause):
    with pytest.raises(InputError, match=cause):
        read_dimacs(saved(content))


@quick
@given(st.lists(st.lists(st.integers(-99, 99).filter(bool), max_size=4), max_size=6), st.randoms(use_true_random=True))
def test_any_spacing_of_a_written_formula_reads_back(saved, clauses, random):
    write_dimacs(Formula.of(clauses, 99), path := saved(b""))
    header, body = path.read_text().split("\n", 1)
    gaps = [" ", "\t", "\n", "\r\n", " \n\n ", "\nc 1 0 %\n", " c\n"]
    text = header + "\n" + "".join(word + random.choice(gaps) for word in body.split())
    assert clauses_of(read_dimacs(saved(text.encode()))) == clauses


@quick
@given(
    st.integers(10, len(CLEAN)),
    st.integers(0, 3),
    st.binary(max_size=2) | st.text("0123-+ \n.", max_size=3).map(str.encode),
)
def test_a_damaged_body_is_refused_or_read_as_it_stands(saved, at, cut, patch):
    content = CLEAN[:at] + patch + CLEAN[at + cut :]
    try:
        formula = read_dimacs(saved(content))
    except InputError as error:
        assert "\n" not in str(error)
        return
    assert (formula.n, formula.m) == (5, 4)
    if not set(patch) & set(b"cC%"):
        numbers = [int(word) for word in content.split()[4:]]
        read = [literal for clause in clauses_of(formula) for literal in (*clause, 0)]
        assert numbers in (read, read[:-1], [*read, 0])


def answer(capsys, path, *options):
    code = main(["sat", str(path), "--seed", "1", *options])
    return code, [line for line in capsys.readouterr().out.splitlines() if not line.startswith("c ")]


@pytest.mark.parametrize("options", [[], *(["--algorithm", name] for name in ("fbp", "edmc", "rbp", "sa"))])
def test_the_command_prints_the_only_solution_or_says_unknown(saved, capsys, options):
    chain = b"-1 0\n" + b"".join(b"%d %d 0 -%d -%d 0\n" % (i, i + 1, i, i + 1) for i in range(1, 12))
    solution = ["s SATISFIABLE", "v -1 2 -3 4 -5 6 -7 8 -9 10", "v -11 12 0"]
    assert answer(capsys, saved(b"p cnf 12 23\n" + chain), *options) == (10, solution)
    assert answer(capsys, saved(b"p cnf 12 24\n-12 0\n" + chain), "--effort", "0.02", *options) == (0, ["s UNKNOWN"])


def test_the_command_on_degenerate_formulas(saved, capsys):
    assert answer(capsys, saved(b"p cnf 0 0\n")) == (10, ["s SATISFIABLE", "v 0"])
    assert answer(capsys, saved(b"p cnf 1 1\n1 -1 0\n")) == (10, ["s SATISFIABLE", "v 1 0"])
    assert answer(capsys, saved(b"p cnf 1 2\n1 0\n0\n")) == (0, ["s UNKNOWN"])
    assert answer(capsys, saved(b"junk")) == (2, [])
