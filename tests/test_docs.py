"""The manual's code runs, its links lead somewhere, and every public docstring stands alone."""

import ast
import csv
import doctest
import inspect
import re
from pathlib import Path

import numpy as np
import pages
import pytest
from pages import DOCS, PAGES, README

import cypix
import cypix.cli._app

PUBLIC = {
    f"{module.__name__}.{name}": getattr(module, name)
    for module in (cypix, cypix.features, cypix.io, cypix.workflows)
    for name in module.__all__
    if not inspect.ismodule(getattr(module, name))
}
# Functions return these, and users never call their constructors.
ONLY_RETURNED = (cypix.io.ImageWriter, cypix.io.LabelImage, cypix.io.Labels, cypix.io.Raster)


def page_name(page):
    return page.relative_to(pages.ROOT).as_posix()


@pytest.mark.parametrize("page", [page for page in PAGES if pages.blocks(page)], ids=page_name)
def test_the_code_on_a_page_runs_and_draws_its_pictures(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pages.run(page)
    assert [name for name in pages.pictures(page) if not Path(name).exists()] == []
    if page.name == "surfaces.md":
        with open("classes.csv", encoding="utf-8") as file:
            for row in csv.DictReader(file):
                is_known = row["class"] in row["file"]
                assert is_known != ("stranger" in row["file"])
                assert is_known or float(row["novelty"]) > 1


def test_the_tutorials_run_every_command():
    blocks = [code for page in PAGES for language, code in pages.blocks(page) if language == "sh"]
    shown = {words[0] for block in blocks for words in pages.commands(block)}
    assert shown == set(cypix.cli._app.commands.commands)


@pytest.mark.parametrize("page", PAGES, ids=page_name)
def test_links_lead_somewhere(page):
    text = page.read_text("utf-8")
    for link in re.findall(r"\]\((?!http)([^)#]+)", text):
        assert (page.parent / link).exists()
    assert not re.search(r"""pip install[^\n`#]* ['"]?cypix""", text), "it is on no package index"


def test_the_readme_lists_every_page():
    text = README.read_text("utf-8")
    topics = [page for page in PAGES[1:] if page.parent.name != "reference"]
    assert [page.name for page in topics if f"({page_name(page)})" not in text] == []


def test_the_reference_has_every_public_name():
    text = "".join(page.read_text("utf-8") for page in DOCS.glob("reference/*.md"))
    assert sorted(re.findall(r"^::: (\S+)", text, re.M)) == sorted(PUBLIC)


def methods(thing):
    """The public methods and properties that cypix defines for a class."""
    if not inspect.isclass(thing):
        return {}
    return {
        name: member
        for name, member in inspect.getmembers(thing)
        if not name.startswith("_")
        and (inspect.isfunction(member) or isinstance(member, property))
        and getattr(member, "fget", member).__module__.startswith("cypix")
    }


def undescribed(thing):
    """The parameters that have no entry of their own in a docstring."""
    described = {"self", *re.findall(r"^ {4}\**(\w+): ", inspect.getdoc(thing), re.M)}
    return [name for name in inspect.signature(thing).parameters if name not in described]


@pytest.mark.parametrize("name", PUBLIC)
def test_a_docstring_describes_every_parameter_and_the_result(name):
    thing = PUBLIC[name]
    assert thing.__doc__
    assert "help(cypix)" not in thing.__doc__
    if inspect.isfunction(thing) and thing.__annotations__["return"] is not None:
        assert re.search("^ *(Returns|Yields):", thing.__doc__, re.M)
    members = methods(thing)
    assert [member for member, value in members.items() if not inspect.getdoc(value)] == []
    callables = {key: value for key, value in members.items() if callable(value)}
    if thing not in ONLY_RETURNED:
        callables[name] = thing
    assert {key: undescribed(value) for key, value in callables.items() if undescribed(value)} == {}


@pytest.mark.parametrize("name", PUBLIC)
def test_a_docstring_has_an_example_that_runs(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    thing = PUBLIC[name]
    assert ">>> " in thing.__doc__
    # The reference says that examples take these names as imported, and no others.
    names = {"np": np, "cypix": cypix, thing.__name__: thing}
    runner = doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE)
    for example in doctest.DocTestFinder().find(thing, globs=names):
        assert runner.run(example).failed == 0


def test_type_checkers_see_the_same_names():
    stub = ast.parse(Path(cypix.__file__).with_suffix(".pyi").read_text("utf-8"))
    names = [node.asname for node in ast.walk(stub) if isinstance(node, ast.alias)]
    assert sorted(names) == cypix.__all__
