"""Each family of scopes, against a simulation that refuses the other families' commands."""

import numpy as np
import pytest
from acquisition.rig_tables import PAIRINGS, assert_faithful, bench_rig, is_on, simulated_rig, true_states
from drivers.transcripts import conversation
from physrc_drivers.bench.faults import Fault
from physrc_drivers.instruments.tektronix import Tektronix
from physrc_drivers.interfaces import InstrumentError

import physrc


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run.nc"


@pytest.mark.parametrize("model", ["tektronix_mso54", "tektronix_dpo5104"])
@pytest.mark.parametrize(("mode", "rate"), [("AUTO", 10_000), ("MAN", 17_000)])
def test_tektronix_captures_the_play_whatever_mode_it_was_left_in(path, monkeypatch, model, mode, rate):
    monkeypatch.setitem(PAIRINGS, model, (*PAIRINGS["tektronix"][:2], model, [1, 2]))
    with bench_rig(model, stimulus={"rate": rate, "block": 2000}) as (bench, _, rig):
        scope = bench.instruments[model]
        scope.horizontal_mode = mode
        assert_faithful(physrc.acquire(rig, path, steps=2200), path, model)
    assert scope.rejections == 0
    assert scope.sample_rate("") >= 10 * rate


@pytest.mark.parametrize(
    ("models", "length", "width"),
    [
        ("DPO2024B MSO2024 DPO3034 MDO3024 MDO4104C MDO4104B-6 MSO4104B MDO34", "HOR:RECO", "DAT:WID"),
        ("MSO24 MSO44B MSO54 MSO58LP MSO68B DPO714AX", "HOR:MODE:RECO", "DAT:WID"),
        ("DPO5104B MSO5204 DPO7254C DPO70404C MSO73304DX", "HOR:MODE:RECO", "WFMO:BYT_NR"),
    ],
)
def test_a_tektronix_model_is_given_its_own_familys_commands(models, length, width):
    for model in models.split():
        lines = [("*IDN?", f"TEKTRONIX,{model},C1,FV:1"), "HEADER OFF", "*CLS", ("*ESR?", "0")]
        with conversation(Tektronix, lines, channels=[1]) as scope:
            assert (scope.family.length, scope.family.width) == (length, width)


def test_a_tektronix_of_no_known_family_is_told_nothing():
    lines = [("*IDN?", "TEKTRONIX,MSO99,C1,FV:1")]
    with pytest.raises(InstrumentError, match="MSO99"), conversation(Tektronix, lines, channels=[1]):
        pass


def test_mso5000_takes_a_new_depth_after_a_single_shot(path):
    changes = {"source": {"load": 50}, "limits": {"current": 0.1}, "stimulus": {"block": 4000}}
    with bench_rig("rigol_mso5074", bench={"resistance": 50}, **changes) as (bench, _, rig):
        assert_faithful(physrc.acquire(rig, path, steps=4000), path, "rigol_mso5074")
    heard = list(bench.instruments["rigol_mso5074"].heard)
    assert heard[heard.index(":WAV:DATA?") - 1] == "*WAI"


@pytest.mark.parametrize("pairing", ["rigol", "rigol_mso5074"])
def test_a_rigol_without_an_external_trigger_says_so_before_any_drive(path, pairing):
    with (
        bench_rig(pairing, digitiser={"trigger": None}) as (bench, source, rig),
        pytest.raises(InstrumentError, match=r"digitiser\.trigger: .* no external trigger"),
    ):
        physrc.acquire(rig, path, steps=300)
    assert (is_on(source), bench.device.peak) == (False, 0)


@pytest.mark.parametrize("level", [1.0, -9.0])
def test_the_trigger_channel_is_scaled_to_hold_its_level(path, level):
    with bench_rig("rigol", digitiser={"trigger_level": level}) as (bench, _, rig):
        physrc.acquire(rig, path, steps=100)
    assert bench.instruments["rigol"].trigger_level == level


def test_high_resolution_lowers_an_infiniivisions_noise(path):
    errors = []
    for high_resolution in (False, True):
        changes = {"digitiser": {"high_resolution": high_resolution}, "stimulus": {"block": 5000}}
        rig = simulated_rig("keysight", bench={"noise": 0.03}, **changes)
        recording = physrc.acquire(rig, path, steps=5000, force=True)
        truth, settled = true_states(path, [1, 2])
        errors.append(np.std((recording.states.values - truth)[settled]))
    assert errors[1] < errors[0] / 2


def test_a_block_too_long_for_high_resolution_is_refused(path):
    rig = simulated_rig("keysight", digitiser={"high_resolution": True}, stimulus={"block": 6000})
    with pytest.raises(physrc.PhysrcError, match=r"stimulus\.block: a play holds 5,514 levels"):
        physrc.acquire(rig, path, steps=6000)


def test_an_infiniivision_may_greet_after_the_timeout(path):
    fault = Fault(kind="late", instrument="keysight_infiniivision", command="*IDN?", times=99, seconds=1.1)
    with bench_rig("keysight", fault, digitiser={"timeout": 1}, run={"retries": 0}) as (_, _, rig):
        assert physrc.acquire(rig, path, steps=100).sizes["time"] == 100
