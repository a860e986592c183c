"""Pattern files as they are really saved: each gives the same patterns, or one line that says what is wrong."""

import gzip
import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from replica import InputError, Perceptron
from replica.simulate.perceptron.reading import read_patterns

rng = np.random.default_rng(0)
X, Y = rng.choice([-1, 1], (4, 7)), np.array([1, -1, -1, 1])
TABLE = np.column_stack([X, Y])
NAMES = [f"x{i}" for i in range(7)]
FRAME = pd.DataFrame(TABLE, columns=[*NAMES, "label"])


def text(table, separator=" ", spell="{}".format):
    return "".join(separator.join(map(spell, row)) + "\n" for row in np.atleast_2d(table).tolist())


def saved(save, *arrays, **named):
    save(file := io.BytesIO(), *arrays, **named)
    return file.getvalue()


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("patterns") / "patterns"

    def read(content, **options):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_patterns(path, **options)

    return read


FILES = {
    "csv": (FRAME.to_csv(index=False), "auto"),
    "with an index": (FRAME.to_csv(), "auto"),
    "label first": (FRAME[["label", *NAMES]].to_csv(index=False).upper(), "auto"),
    "quoted": (FRAME.to_csv(index=False, quoting=1), "auto"),
    "booleans": ((FRAME > 0).to_csv(index=False), "auto"),
    "spreadsheet": (
        "\ufeffRun 1\r\n;;;\r\n" + (FRAME * 1.0).to_csv(index=False, sep=";", decimal=",") + ";;\n",
        "auto",
    ),
    "numbered columns": (pd.DataFrame(TABLE).to_csv(), "last"),
    "savetxt": (saved(np.savetxt, TABLE, header=" ".join(FRAME.columns)), "auto"),
    "0/1 inputs with ±1 labels": (text(np.column_stack([(X + 1) // 2, Y]), ","), "auto"),
    "0/1": (text((TABLE + 1) // 2, ", "), "last"),
    "signs": (text(np.column_stack([Y, X]), "\t", "{:+}".format), "first"),
    "FBP.jl": (text(X * Y[:, None], " ", "{:.1f}".format), "none"),
    "rFBP": (text(Y, "\t") + text(X, "\t"), "auto"),
    "R's cbind": ('"",' * 7 + '"y"\n' + text(TABLE, ","), "auto"),
    "R's cbind, labels first": ('"y"' + ',""' * 7 + "\n" + text(np.column_stack([Y, X]), ","), "auto"),
    "R's write.table": (FRAME.rename(index="row {}".format).to_csv(sep=" ", index_label=False, quoting=2), "auto"),
    "a named index": (FRAME.set_axis(pd.Index([9, 0, 4, 1], name="sample")).to_csv(), "auto"),
    "an index of words": (FRAME.set_axis(pd.Index(list("abcd"), name="who")).to_csv(sep="\t"), "auto"),
    "an index that repeats": (FRAME.set_axis([0, 1, 2, 0]).to_csv(), "auto"),
    "a header of numbers": (FRAME.set_axis(range(400, 480, 10), axis=1).to_csv(index=False), "470"),
    "numbers and a name": (pd.DataFrame(X).assign(label=Y).rename_axis("sample").to_csv(), "auto"),
    "labels by name": (FRAME.rename(columns={"x2": "class", "label": "Won"}).to_csv(index=False), "won"),
    "an input named y": (FRAME.rename(columns={"x0": "x", "x1": "y"}).to_csv(index=False), "auto"),
    "class beside a series": (FRAME[["label", *NAMES]].to_csv(index=False).replace("label", "class"), "auto"),
    "titles": ("Run 1\n# by hand\nMade on 1 May, at 10\n" + text(TABLE), "last"),
    "an array by name": (saved(np.savez, X=X, digit=Y, teacher=X[0]), "digit"),
    "npy": (saved(np.save, TABLE), "last"),
    "npz": (saved(np.savez_compressed, X=X > 0, y=Y, teacher=X[0]), "auto"),
    "unnamed npz": (saved(np.savez, X, Y), "auto"),
}


@pytest.mark.parametrize("zipped", [False, True])
@pytest.mark.parametrize("name", FILES)
def test_every_form_gives_the_same_patterns(read, name, zipped):
    content, labels = FILES[name]
    content = content.encode() if isinstance(content, str) else content
    patterns = read(gzip.compress(content) if zipped else content, labels=labels)
    assert np.array_equal(patterns.inputs * patterns.labels[:, None], X * Y[:, None])


@pytest.mark.parametrize(
    ("content", "labels", "cause"),
    [
        (saved(np.savetxt, TABLE), "auto", "does not show where the labels are"),
        (saved(np.save, TABLE), "auto", "does not show where the labels are"),
        ("1 -1\n1 1\n-1 1\n", "auto", "first-row or none"),
        ("x1,x2,x3,outcome\n1,1,-1,1\n", "auto", "a column's name"),
        ("sex,class,adult,survived\n1,0,1,1\n", "auto", "'class' may be the labels or an input"),
        ("class,sex,adult,survived\n1,0,1,1\n", "auto", "'class' may be the labels or an input"),
        ("x,y,z,won\n1,0,1,1\n", "auto", "'y' may be the labels or an input"),
        ("label,a,b\n1,1,-1\n", "last", "last would make an input of the column 'label'"),
        ("a,b,label\n1,1,-1\n", "none", "none would make an input of the column 'label'"),
        ("a,b,label\n1,1,-1\n", "lable", "no column is named 'lable'"),
        ("a,a,b\n1,1,-1\n", "a", "several columns"),
        (FILES["rFBP"][0], "last", "say first-row"),
        (saved(np.savez, X=X, y=Y), "last", "has labels already"),
        (saved(np.savez, X=X, y=Y), "none", "has labels already"),
        (saved(np.savez, X=X, mask=Y), "auto", "name the array"),
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_labels_are_never_guessed(read, content, labels, cause):
    with pytest.raises(InputError, match=f"^labels: .*{cause}"):
        read(content, labels=labels)


def test_a_zero_read_as_minus_one_is_reported(read):
    assert read("a,b,y\n1,-1,1\n1,1,-1\n").zero_as_minus_one == ()
    assert read("a,b,y\n1,0,1\n1,1,0\n").zero_as_minus_one == ("inputs", "labels")
    assert read("a,b,y\n1,0,1\n1,1,0\n", model=Perceptron(input_level=0.5)).zero_as_minus_one == ("labels",)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "no rows"),
        ("1 -1 1\n1 -1\n", "line 2 has 2 values, but line 1 has 3"),
        ("1,l,1\n1,-1,1\n", "line 1, column 2: 'l'"),
        ("1 -1 1\n\n1 0.5 1\n", "line 3, column 2: '0.5'"),
        ("1,-1,1\n#DIV/0!,1,1\n", "line 2, column 1"),
        ("1,-1,1\n1,,1\n", "line 2 has an empty cell"),
        ("1 0 1\n1 -1 0\n", "both 0 and -1"),
        ("a,b,c,label\nNA,NA,NA,1\n1,-1,1,1\n", "line 2, column 1: 'NA'"),
        ("a,b,c,label\nyes,no,yes,no\n1,-1,1,1\n", "line 2, column 1: 'yes'"),
        ('"a" "b" "y"\n"p" NA NA NA\n"q" 1 1 1\n', "line 2, column 2: 'NA'"),
        ("NA NA NA NA\n1 -1 1 1\n", "line 1, column 1: 'NA'"),
        ("x,x,x,1\n1,-1,1,1\n", "line 1, column 1: 'x'"),
        ("a,b,label\n1,1,1\nl,1,1\n0,1,1\n", "line 3, column 1: 'l'"),
        ("age,b,label\n30,1,1\n41,1,1\n25,1,1\n", "line 2, column 1: '30'"),
        ("n,b,label\n0,1,1\n1,1,1\n2,1,1\ntotal,3,3\n", "line 5, column 2: '3'"),
        ("id,b,label\n1,1,1\n1,0,1\n0,1,1\n", "an index or an input"),
        ("a,b,c,label\n1,,1,1\n1,,-1,1\n", "line 2 has an empty cell"),
        ("a,b,label\n1,1,-1,1\n", "names 3 columns"),
        ("1 -1\n".encode("utf-16"), "UTF-8"),
        (gzip.compress(b"1 -1\n" * 99)[:-9], "cannot read"),
        (saved(np.save, X)[:-5], "not a whole NumPy file"),
        (saved(np.save, np.array([[1, None]])), "not a whole NumPy file"),  # a pickle
        (saved(np.save, Y), "must be a matrix"),
        (saved(np.savez, a=X, b=X), "found a, b"),
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_refusals_name_their_cause(read, content, cause):
    with pytest.raises(InputError, match=cause):
        read(content, labels="last")


@settings(derandomize=True, deadline=None, max_examples=400)
@given(st.sampled_from(list(FILES)), st.integers(0, 999), st.integers(0, 3), st.binary(max_size=3), st.booleans())
def test_a_damaged_file_is_read_or_refused_in_one_line(read, name, place, cut, insert, zipped):
    content, labels = FILES[name]
    content = content.encode() if isinstance(content, str) else content
    content = gzip.compress(content, mtime=0) if zipped else content
    place %= len(content)
    try:
        patterns = read(content[:place] + insert + content[place + cut :], labels=labels)
    except InputError as error:
        assert len(str(error).splitlines()) == 1
    else:
        assert patterns.m in (3, 4, 5)
        assert patterns.n in (6, 7, 8)


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.text('01-+.,; \t\n\r"#|xy', max_size=30), st.sampled_from(["auto", "none", "first", "last", "first-row"]))
def test_any_text_is_read_or_refused(read, content, labels):
    try:
        patterns = read(content, labels=labels)
    except InputError as error:
        assert len(str(error).splitlines()) == 1
    else:
        assert 0 < patterns.m * patterns.n <= content.count("0") + content.count("1")
