"""The public docstrings are complete numpydoc, and their examples run and print what they show."""

import doctest
import inspect
import pkgutil
import shutil
from pathlib import Path

import matplotlib.pyplot as plt
import pytest
from numpydoc.validate import validate

import physrc
import physrc.plot

ROOT = Path(__file__).parents[1]
ADAPTERS = ("CustomSource", "CustomDigitiser", "CustomPlay", "attribute")
NAMES = [
    *(
        f"{module.__name__}.{name}"
        for module in (physrc, physrc.plot)
        for name in module.__all__
        if callable(getattr(module, name))
    ),
    *(f"physrc_drivers.adapters.{name}" for name in ADAPTERS),
]
# An adapter's methods are called by physrc, not by its user.
METHODS = [
    f"{name}.{member}"
    for name in NAMES
    if name.startswith("physrc.") and inspect.isclass(public := pkgutil.resolve_name(name))
    for member, value in vars(public).items()
    if inspect.isfunction(value) and not member.startswith("_")
]
WAIVED = {
    "GL01",  # The summary stands on the line of the opening quotes, as everywhere in the source.
    "GL02",  # So do the closing quotes of a single line.
    "ES01",  # A longer description is optional,
    "SA01",  # and so is See Also.
}


@pytest.mark.parametrize("name", NAMES + METHODS)
def test_docstring_is_complete(name):
    waived = WAIVED | ({"EX01"} if name in METHODS else set())
    assert [error for error in validate(name)["errors"] if error[0] not in waived] == []


@pytest.mark.parametrize("name", NAMES)
def test_example_prints_what_it_shows(name, tmp_path, monkeypatch):
    """Each starts with no names defined, as it does for a reader who pastes it."""
    shutil.copytree(ROOT / "sample_data", tmp_path / "sample_data")
    monkeypatch.chdir(tmp_path)
    text = inspect.getdoc(pkgutil.resolve_name(name))
    example = doctest.DocTestParser().get_doctest(text, {}, name, None, None)
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    failed, attempted = doctest.DocTestRunner(optionflags=flags).run(example)[:2]
    plt.close("all")
    assert "+SKIP" not in text
    assert attempted
    assert not failed
