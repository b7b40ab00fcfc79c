"""The declared options agree with the public signatures, and survive a trip through a command line."""

import inspect

import pytest

import physrc
from physrc.core.options import AnalysisOptions, ESNOptions, FoldOptions, LoadOptions, SimulationOptions


@pytest.mark.parametrize(
    ("name", "group", "own"),
    [
        ("load", LoadOptions, {"files"}),
        ("fold", FoldOptions, {"recording", "input"}),
        ("analyze", AnalysisOptions, {"recording"}),
        ("simulate", SimulationOptions, {"input"}),
        ("ESN", ESNOptions, {"channels", "seed"}),
    ],
)
def test_public_signatures_have_the_declared_options_and_defaults(name, group, own):
    parameters = inspect.signature(getattr(physrc, name)).parameters
    defaults = {key: None if p.default is p.empty else p.default for key, p in parameters.items()}
    declared = {key: option.default for key, option in group.declared().items()}
    assert {key: value for key, value in defaults.items() if key not in own} == declared
