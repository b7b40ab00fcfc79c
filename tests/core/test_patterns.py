"""The one name matcher, and the conversion of units."""

import pytest

from physrc import PhysrcError
from physrc.core.patterns import match, match_all
from physrc.core.units import common_unit, conversion, split_unit

NAMES = ["CH1", "CH2", "ch10 [V]", "rig/pos[0,1]", "rig/pos[1,1]", "a,b", "8_V[V]"]


@pytest.mark.parametrize(
    ("pattern", "places"),
    [
        ("CH*", [0, 1]),
        ("Ch*", [0, 1, 2]),
        ("CH2, ch1", [1, 0]),
        ("ch10", [2]),
        ("pos", [3, 4]),
        ("pos[1,1],CH1", [4, 0]),
        ("*,1]", [3, 4]),
        ("a,b", [5]),
        ("8_V[V]", [6]),
        ("CH?", []),
        ("CH1,CH3", []),
    ],
)
def test_what_a_pattern_selects(pattern, places):
    assert match(pattern, NAMES) == [NAMES[place] for place in places]


def test_a_pattern_that_selects_nothing_is_refused():
    assert match_all(["CH2", "CH*"], NAMES) == ["CH2", "CH1"]
    with pytest.raises(PhysrcError, match="No node is called 'x'"):
        match_all(["CH1", "x"], NAMES)


@pytest.mark.parametrize(
    ("unit", "to", "factor"),
    [
        ("mV", "V", 1e-3),
        ("Vpp", "mVpp", 1e3),
        ("kOhm", "Ω", 1e3),
        ("uA", "nA", 1e3),
        ("MΩ", "mΩ", 1e9),
        ("mm", "m", 1e-3),
        ("MV", "V", None),
        ("Vpp", "Vrms", None),
        ("ms", "mS", None),
        ("min", "in", None),
        ("mV", "", None),
    ],
)
def test_prefixes_convert_and_nothing_else_does(unit, to, factor):
    assert conversion(unit, to) == factor


def test_the_most_used_unit_is_the_common_one():
    assert common_unit([split_unit(name)[1] for name in ("a [mVpp]", "b [Vpp]", "c [mVpp]")]) == "mVpp"
    assert common_unit(["V", "A"]) is None
