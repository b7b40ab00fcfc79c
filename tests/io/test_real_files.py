"""Real tables and reservoirs, against the values that their own README states."""

import shlex

import numpy as np
import pytest

from physrc import PhysrcError, load, read_channels
from physrc.analysis.inspection import inspect_files

NANOWIRE = {"input": "8_V[V]", "nodes": "*_V[V]", "exclude": "17_V[V]"}
TETRAHYMENA = {"input": "temperature_input", "nodes": "run*", "exclude": "run11*"}
SPRINGS = {"input": "time_series/actuation_signals/0", "nodes": "time_series/nodes/positions"}


@pytest.mark.parametrize(
    ("name", "shape", "step", "first", "last"),
    [
        ("tektronix_mso4104.csv", (10000, 4), 1e-9, 70, 90),
        ("rigol_ds1054z.csv", (1200, 4), 5e-10, 3.28, 4.08),
        ("rigol_ds1102e.csv", (600, 2), 2e-6, -1.28, -1.36),
        ("lecroy_hdo8108a.csv", (100002, 1), 1e-10, 3.85, 4.0375),
        ("labview_decimal_comma.lvm", (10, 2), 3.90625e-5, 0.914018, 0.680572),
        ("labview_time_per_channel.lvm", (3, 2), 1.953125e-5, -0.035229, -0.034191),
        ("qcodes.dat", (201, 2), None, 0, 20),
        ("pymeasure.csv", (202, 2), None, 0, 100),
    ],
)
def test_instrument_tables(shared_data, name, shape, step, first, last):
    channels = read_channels(shared_data / "formats" / name)
    values = channels.to_dataarray().values.T
    assert (values.shape, values[0, 0], values[-1, 0]) == (shape, first, last)
    if step:
        np.testing.assert_allclose(np.diff(channels.time), step, rtol=1e-3)


def test_units_come_from_a_scopes_settings(shared_data):
    channels = read_channels(shared_data / "formats" / "tektronix_mso4104.csv")
    assert [channel.units for channel in channels.values()] == ["V", "V", "A", "A"]


def test_a_logger_and_a_table_with_dates_agree(shared_data):
    logger = read_channels(shared_data / "tetrahymena" / "20210226_temperature.txt")
    table = read_channels(shared_data / "tetrahymena" / "data_all.csv")
    np.testing.assert_array_equal(logger["ch.1"].sel(time=table.time), table.temperature)


def linear_fit(recording, delay):
    states, input = recording.states.values, recording.input.values
    design = np.column_stack([np.ones(len(states)), states - states.mean(0)])[5:]
    target = np.roll(input, delay)[5:]
    return 1 - np.var(target - design @ np.linalg.lstsq(design, target)[0]) / np.var(target)


@pytest.mark.parametrize(
    ("files", "options", "shape", "fits"),
    [
        ("nanowire/011_*", NANOWIRE, (3000, 14), [0.997, 0.996, 0.725, 0.243]),
        ("nanowire/837_*", NANOWIRE, (1500, 14), [1]),
        ("tetrahymena/d_all5.csv", TETRAHYMENA, (256, 30), [0.37, 0.66, 0.44, 0.22]),
        ("mycelium/narma10_*", {}, (1000, 1), [0.754, 0]),
        ("mycelium/memory_*", {}, (200, 1), [0]),
        ("springmass/sample_0*", SPRINGS, (899, 48), [1, 0.97, 0.92, 0.86]),
        ("springmass", {**SPRINGS, "exclude": "*,2]"}, (5, 899, 32), []),
        ("skyrmion", {"input": "Field", "nodes": "Spectra"}, (100, 1601), [1]),
        ("enzymatic/RC_dynamic.csv", {"input": "y value"}, (86, 101), [1]),
    ],
)
def test_reservoirs(shared_data, files, options, shape, fits):
    loaded = load(shared_data / files, **options)
    assert loaded.states.shape == shape
    assert [linear_fit(loaded, delay) for delay in range(len(fits))] == pytest.approx(fits, abs=0.02)


def test_scans_are_in_the_order_of_their_numbers(shared_data):
    folder = shared_data / "skyrmion"
    names = [next(folder.glob(f"scan_{number}_*")).stem for number in range(1, 101)]
    fields = [float(".".join(name.removesuffix("mT").split("_")[2:])) for name in names]
    np.testing.assert_allclose(
        load(folder / "scan_*", input="Field", nodes="Spectra").input, fields, atol=0.01
    )
    with pytest.raises(PhysrcError, match=r"metadata\.txt: not laid out like the other 100"):
        load(folder / "*.txt", input="Field", nodes="Spectra")


def test_folding_the_long_table_gives_the_folded_one(shared_data):
    folded = load(shared_data / "tetrahymena/d_all.csv", **TETRAHYMENA, samples_per_step=5, virtual_nodes=5)
    given = load(shared_data / "tetrahymena/d_all5.csv", **TETRAHYMENA)
    assert folded.node.values.tolist() == given.node.values.tolist()
    np.testing.assert_allclose(folded.states, given.states, atol=1e-12)
    np.testing.assert_allclose(folded.input, given.input, atol=1e-12)


@pytest.mark.parametrize(
    ("files", "ending"),
    [
        ("nanowire/011_*", "--input '8_V[V]' --nodes '*_V[V]'"),
        ("skyrmion", "--input Field --nodes Spectra"),
        ("enzymatic/*", "--input 'y value'"),
        ("tetrahymena/d_all.csv", "--nodes 'run*' --samples-per-step 5 --virtual-nodes 5"),
        ("springmass", "--input {input} --nodes {nodes}".format(**SPRINGS)),
    ],
)
def test_inspect_suggests_the_roles(shared_data, files, ending):
    assert shlex.join(shlex.split(inspect_files(shared_data / files).command)).endswith(ending)


def test_inspect_counts_the_organoids_spikes_by_its_pulses(shared):
    *_, events, channel, input, pulses = shlex.split(
        inspect_files(shared("experiments") / "organoid").command
    )
    assert (events, channel, input) == ("--events", "channel", "--input")
    assert pulses.endswith("sti_time.csv")


def test_inspect_offers_no_node_as_the_input(shared):
    inspection = inspect_files(shared("experiments") / "optical")
    assert inspection.command is None
    assert "No input was found" in inspection.missing
