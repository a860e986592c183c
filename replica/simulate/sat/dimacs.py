"""DIMACS CNF files: a header `p cnf VARIABLES CLAUSES`, then literals, with a 0 after each clause."""

import codecs
import re
from pathlib import Path

import numpy as np

from replica.errors import InputError
from replica.numerics.jit import jit
from replica.simulate.files import read_bytes
from replica.simulate.limits import check_memory, of_kind, path_of
from replica.simulate.problem import Array
from replica.simulate.sat.formula import MAX_LITERALS, MAX_VARIABLES, Formula, memory
from replica.writing import replacing

MAX_BYTES = 2e9
HEADER = re.compile(rb"p[ \t]+cnf[ \t]+(\d{1,18})[ \t]+(\d{1,18})(?=[ \t]*(?:\n|$)|[ \t]+c\b)", re.IGNORECASE)
WORD, LINE = re.compile(rb"\S{0,20}"), re.compile(rb"[^\n]{0,40}")
NEWLINE, TAB, RETURN, SPACE, PLUS, MINUS, DIGIT_0, DIGIT_9, SMALL_C, CAPITAL_C = b"\n\t\r +-09cC"
HUGE = 2**31 - 1


@jit
def _scan(text: Array, at: int, numbers: Array) -> tuple[int, int]:
    """Read whole numbers from `text[at:]`, past comments, until `numbers` is full or something else comes.

    Returns how many there were, and where the next word starts. A comment is a line that starts with c, or the
    rest of a line after the word c.
    """
    count, line_start = 0, at == 0
    while at < len(text):
        if text[at] == SPACE or TAB <= text[at] <= RETURN:
            line_start |= text[at] == NEWLINE
            at += 1
            continue
        digits = end = at + (text[at] == MINUS or text[at] == PLUS)
        value = 0
        while end < len(text) and DIGIT_0 <= text[end] <= DIGIT_9:
            value = min(10 * value + text[end] - DIGIT_0, HUGE)
            end += 1
        comment = text[at] == SMALL_C or text[at] == CAPITAL_C
        end += comment
        whole_word = end == len(text) or text[end] == SPACE or TAB <= text[end] <= RETURN
        if comment and (line_start or whole_word):
            while at < len(text) and text[at] != NEWLINE:
                at += 1
        elif whole_word and end > digits and (value or digits == at) and count < len(numbers):
            numbers[count] = -value if text[at] == MINUS else value
            count, at, line_start = count + 1, end, False
        else:
            break
    return count, at


class _Reader:
    def __init__(self, path: str | Path) -> None:
        self.path = path
        self.raw = (
            read_bytes(path, MAX_BYTES).removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        )

    def scan(self, at: int, most: int) -> tuple[Array, int]:
        numbers = np.empty(min(most, len(self.raw) // 2 + 1), np.int32)
        count, end = _scan(np.frombuffer(self.raw, np.uint8), at, numbers)
        return numbers[:count], end

    def fault(self, at: int, cause: str) -> InputError:
        line = self.raw.count(b"\n", 0, at) + 1
        return InputError(None, f"{self.path}, line {line}: {cause}")

    def quote(self, at: int, what: re.Pattern[bytes] = WORD) -> str:
        return repr(what.findall(self.raw[at : at + 40])[0].decode(errors="replace"))

    def header(self) -> re.Match[bytes]:
        """The last of the headers above the clauses, which must all agree."""
        at = self.scan(0, 0)[1]
        if b"\0" in self.raw[at : at + 40]:
            raise InputError(None, f"{self.path} is not plain text; save it as ASCII or UTF-8")
        if not (header := HEADER.match(self.raw, at)):
            found = self.quote(at, LINE) if at < len(self.raw) else "the end of the file"
            raise self.fault(at, f"expected the header 'p cnf VARIABLES CLAUSES' or a comment 'c ...', not {found}")
        if int(header[1]) > MAX_VARIABLES:
            raise self.fault(at, f"{int(header[1]):,} variables, and the limit is {MAX_VARIABLES:,}")
        while again := HEADER.match(self.raw, self.scan(header.end(), 0)[1]):
            if [*map(int, again.groups())] != [*map(int, header.groups())]:
                raise self.fault(again.start(), f"this header differs from the one above, {header[0].decode()!r}")
            header = again
        return header

    def body(self, at: int) -> Array:
        """The numbers from `at` up to the end, or to SATLIB's trailer. The last is 0."""
        numbers, end = self.scan(at, MAX_LITERALS)
        if len(numbers) == MAX_LITERALS:
            raise self.fault(end, f"the limit is {MAX_LITERALS:,} literals")
        if self.raw[end : end + 1] == b"%":
            trailer, last = self.scan(end + 1, 1)
            if trailer.any() or last < len(self.raw):
                raise self.fault(end, "'%' ends the formula, but more than a 0 follows it")
        elif end < len(self.raw):
            raise self.fault(end, f"{self.quote(end)} is not a literal")
        if len(numbers) and numbers[-1]:
            if not self.raw[end - 1 : end].isspace():
                raise self.fault(end, "the file ends inside a clause; it is cut short, or the last 0 is missing")
            return np.append(numbers, np.int32(0))
        return numbers

    def formula(self) -> Formula:
        header = self.header()
        n, m, numbers = int(header[1]), int(header[2]), self.body(header.end())
        if len(beyond := np.flatnonzero(np.abs(numbers) > n)):
            at = self.scan(header.end(), int(beyond[0]))[1]
            raise self.fault(at, f"the literal {self.quote(at)} is beyond the header's {n} variables")
        ends = np.flatnonzero(numbers == 0)
        if len(ends) == m + 1 and not numbers[-2:].any():  # a lone 0 after all the clauses, as in some of SATLIB
            numbers, ends = numbers[:-1], ends[:-1]
        if len(ends) != m:
            at = header.start() if len(ends) < m else self.scan(header.end(), int(ends[m - 1]) + 1 if m else 0)[1]
            raise self.fault(at, f"the header promises {m} clauses, and the file has {len(ends)}")
        check_memory(memory(n, m, len(numbers)), parameter=None)
        return Formula(n, numbers[numbers != 0], np.concatenate([[0], ends - np.arange(m)]))


def read_dimacs(path: str | Path) -> Formula:
    """The formula in a DIMACS CNF file, which may be compressed, or "-" for stdin. A fault is given its line."""
    return _Reader(path).formula()


def write_dimacs(formula: Formula, path: str | Path) -> None:
    """Save `formula` for another solver, one clause a line."""
    of_kind("formula", formula, Formula)
    numbers = np.insert(formula.literals, formula.starts[1:], 0).tolist()
    with replacing(path_of("path", path)) as file:
        file.write(b"p cnf %d %d\n" % (formula.n, formula.m))
        file.writelines(b"%d " % number if number else b"0\n" for number in numbers)
