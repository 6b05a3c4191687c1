"""Running the command line in tests."""

import contextlib
import csv
import io
import shlex
from pathlib import Path

import pytest

from cypix.cli import main


def run(line):
    """The exit status, the report, and the lines of errors."""
    out, err = io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        status = main(shlex.split(line) if isinstance(line, str) else list(map(str, line)))
    return status, out.getvalue(), err.getvalue().splitlines()


def succeed(line):
    status, report, errors = run(line)
    assert (status, errors) == (0, []), errors
    return report


def fail(line, message):
    """Expect one line of error, and no file changed or left behind."""
    before = contents()
    status, _, errors = run(line)
    assert status != 0
    assert len(errors) == 1, errors
    assert message in errors[0], errors
    assert contents() == before


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def table(path):
    with open(path, encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def assert_row(row, expected):
    """A row of a table holds these numbers."""
    assert {name: float(row[name]) for name in expected} == pytest.approx(expected, rel=1e-12)
