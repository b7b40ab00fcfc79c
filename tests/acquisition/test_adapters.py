"""One's own instruments, and the manual's recipes with the real PyMeasure and QCoDeS."""

import re
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from acquisition.rig_tables import NETWORK, bench_rig, true_states
from physrc_drivers.adapters import CustomDigitiser, CustomSource, attribute
from physrc_drivers.bench.faults import Fault
from wine import UNDER_WINE

import physrc

MANUAL = Path(__file__).parents[2] / "docs" / "own-instruments.md"
RIG = {
    "source": {"driver": "custom"},
    "digitiser": {"driver": "custom"},
    "stimulus": {"range": [0.05, 0.1], "rate": 1e6, "washout": 0, "block": 24},
    "limits": {"voltage": 0.1, "current": 1e-6, "ramp": 0},
}


@pytest.fixture(autouse=True)
def _no_level_is_late(monkeypatch):
    monkeypatch.setattr("physrc.acquisition.playback.LATE", np.inf)


def recipe(word, **names):
    blocks = re.findall(r"```py\n(.*?)```", MANUAL.read_text(encoding="utf-8"), re.DOTALL)
    exec(next(block for block in blocks if word in block), names)
    return SimpleNamespace(**names)


@pytest.mark.parametrize("ending", ["no fault", "reconnects", "cannot reconnect"])
@pytest.mark.parametrize(
    ("library", "meter", "query"), [("pymeasure", "2400", "READ?"), ("qcodes", "2450", "MEAS")]
)
def test_the_manuals_recipe_keeps_the_limits_through_a_late_reply(library, meter, query, ending, path):
    pytest.importorskip(library)
    if library == "pymeasure" and UNDER_WINE:
        pytest.skip("Wine lacks a function that pySerial, and so PyMeasure, needs on import")
    faults = [Fault(kind="late", command=query, after=25, seconds=0.8)] * (ending != "no fault")
    with bench_rig(meter, *faults) as (bench, simulated, rig):
        made = recipe(f"from {library}", address=rig["source"]["address"])
        connection = made.smu.adapter.connection if library == "pymeasure" else made.smu.visa_handle
        connection.timeout = 500 if faults else 5000
        instruments = {"source": made.source, "digitiser": made.digitiser}
        try:
            if ending == "cannot reconnect":
                made.source._reconnect = made.digitiser._reconnect = None
                with pytest.raises(Exception, match="VI_ERROR_TMO"):
                    physrc.acquire(RIG, path, steps=48, **instruments)
            else:
                assert physrc.acquire(RIG, path, steps=48, **instruments).segment[-1] == len(faults)
        finally:
            (made.smu.adapter if library == "pymeasure" else made.smu).close()
    truth, settled = true_states(path, [0])
    assert np.abs(1e6 * physrc.load(path).states.values - truth)[settled].max() < 5 * NETWORK["noise"]
    assert bench.device.peak <= 0.1
    assert (simulated.output, simulated.levels["VOLT"], simulated.compliance["CURR"]) == (False, 0, 1e-6)


def test_the_manuals_write_only_dac_is_ramped_to_zero_and_its_real_levels_are_stored(path, monkeypatch):
    written = []
    dac = SimpleNamespace(write=lambda level: written.append(level) or 8)
    monkeypatch.setattr(
        physrc, "acquire", lambda *_, run=physrc.acquire, **given: run(RIG, path, steps=20, **given)
    )
    recipe("dac.write", physrc=physrc, dac=dac, adc=SimpleNamespace(read=lambda: written[-1]))
    recording, codes = physrc.load(path), np.array(written) * 4096 / 5
    assert codes == pytest.approx(codes.round())
    assert recording.input.values == pytest.approx(recording.states.values[:, 0])
    assert written[-51:-1] == pytest.approx(np.linspace(recording.input.values[-1], 0, 51)[1:], abs=3 / 4096)
    assert written[-1] == 0 < max(written) <= 0.1


def run(path, source=None, **readings):
    source = source or CustomSource(set_level=lambda _: None)
    digitiser = readings.pop("digitiser", None) or CustomDigitiser(readings or {"x": lambda: 0.0})
    return physrc.acquire(RIG, path, steps=10, source=source, digitiser=digitiser)


def test_a_level_that_can_be_read_is_stored_as_read(path):
    dac = SimpleNamespace(volts=0.0)
    source = CustomSource(
        lambda: dac.volts, set_level=lambda level: setattr(dac, "volts", round(level * 40) / 40)
    )
    assert set(run(path, source).input.values) <= {0.05, 0.075, 0.1}


def test_a_source_that_does_not_follow_its_levels_is_not_recorded(path):
    with pytest.raises(physrc.PhysrcError, match="but reports 0"):
        run(path, CustomSource(lambda: 0.0, set_level=lambda _: None))
    assert not path.exists()


def test_a_getter_that_cannot_read_is_refused_before_anything_is_sent(path):
    written = []
    with pytest.raises(physrc.PhysrcError, match="set_level="):
        run(path, CustomSource(lambda level: written.append(level)))
    assert not written


def test_a_complex_reading_is_stored_whole_or_refused(path):
    readings = {"z": lambda: np.complex64(1 + 2j), "gap": lambda: None, "text": lambda: "+3.0E0\n"}
    with pytest.raises(physrc.PhysrcError, match=r"complex_readings=\['z'\]"):
        run(path, **readings)
    states = run(path, digitiser=CustomDigitiser(readings, complex_readings=["z"])).states
    assert states.node.values.tolist() == ["z_real", "z_imag", "gap", "text"]
    np.testing.assert_equal(states.values[0], [1, 2, np.nan, 3])


@pytest.mark.parametrize("answer", [np.zeros(8), "overload"])
def test_a_reading_that_is_not_one_number_is_named(answer, path):
    with pytest.raises(physrc.PhysrcError, match="'frame', which must be one number"):
        run(path, frame=lambda: answer)


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: attribute(SimpleNamespace(source_voltage=0), "source_volts"), "Did you mean source_voltage"),
        (lambda: attribute(SimpleNamespace(volts=print), "volts"), "without attribute"),
        (lambda: CustomSource(0.0), "level must be a function"),
        (CustomSource, "Give level or set_level"),
        (lambda: CustomDigitiser({"z": complex}, complex_readings=["y"]), "complex_readings"),
    ],
)
def test_a_mistake_in_an_adapter_is_refused_as_it_is_made(make, words):
    with pytest.raises(physrc.PhysrcError, match=words):
        make()
