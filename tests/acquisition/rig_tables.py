"""Small rigs for the tests, as the dicts that a rig file would give."""

import copy
import json
import time
from contextlib import contextmanager
from unittest import mock

import numpy as np
import xarray as xr
from physrc_drivers.bench.devices import BenchSettings
from physrc_drivers.bench.servers import Bench

from physrc import ESN
from physrc.acquisition.playback import SteppedPlayer

GENERATOR = {"driver": "keysight_33500b"}
SCOPE = {"channels": [2, 3], "drive": 1, "range": [-0.9, 1.1]}
SCANNER = {"driver": "keysight_daq970a", "channels": [103, 101, 102], "nplc": 0.001}

# Each pairing: its source, its digitiser, their models on the bench, and the ESN's nodes that it reads.
PAIRINGS = {
    "keysight": (GENERATOR, {"driver": "keysight_infiniivision", **SCOPE}, None, [1, 2]),
    "tektronix": (GENERATOR, {"driver": "tektronix", **SCOPE}, None, [1, 2]),
    "tektronix_mso54": (GENERATOR, {"driver": "tektronix", **SCOPE}, "tektronix_mso54", [1, 2]),
    "rigol": (GENERATOR, {"driver": "rigol", "trigger": 4, **SCOPE}, None, [1, 2]),
    "rigol_mso5074": (GENERATOR, {"driver": "rigol", "trigger": 4, **SCOPE}, "rigol_mso5074", [1, 2]),
    "2400": ({"driver": "keithley_2400", "nplc": 0.01}, None, None, [0]),
    "2450": ({"driver": "keithley_2450", "nplc": 0.01}, None, None, [0]),
    "2400 stepped": ({"driver": "keithley_2400", "sweep": False}, None, None, [0]),
    "2450 stepped": ({"driver": "keithley_2450", "sweep": False}, None, None, [0]),
    "2400 and scanner": ({"driver": "keithley_2400"}, SCANNER, None, [0, 1, 2]),
    "2450 and scanner": ({"driver": "keithley_2450"}, SCANNER, None, [0, 1, 2]),
    "generator and scanner": (GENERATOR, SCANNER, None, [0, 1, 2]),
}
NETWORK = {"nodes": 4, "spectral_radius": 0.6, "seed": 3, "noise": 0.004}


def esn_rig(**changes):
    base = {
        "source": {"driver": "esn", **NETWORK},
        "stimulus": {"range": [-1, 1], "rate": 1000, "block": 200},
    }
    return merged(base | {"limits": {"voltage": 1, "current": 0.01}}, changes)


def simulated_rig(pairing, **changes):
    """A rig that starts the bench by itself."""
    source, digitiser, _, _ = PAIRINGS[pairing]
    tables = {
        "source": {**source, "address": "simulated"},
        **({"digitiser": {**digitiser, "address": "simulated"}} if digitiser else {}),
        "stimulus": {"range": [-1, 1], "rate": 10_000, "block": 300, "washout": 30},
        "limits": {"voltage": 1.2, "current": 1e-3, "ramp": 0},
        "bench": NETWORK,
    }
    return merged(tables, changes)


@contextmanager
def bench_rig(pairing, *faults, **changes):
    """A bench that outlives the run, and a rig that points at it. Yields (bench, its source, rig)."""
    rig = simulated_rig(pairing, **changes)
    settings = BenchSettings(**rig.pop("bench") | {"faults": list(faults)})
    models = {role: rig[role]["driver"] for role in ("source", "digitiser") if role in rig}
    if PAIRINGS[pairing][2]:
        models["digitiser"] = PAIRINGS[pairing][2]
    with (
        Bench(models.values(), settings, drive_channel=rig.get("digitiser", {}).get("drive")) as bench,
        # The bench's ESN has no clock, so a stepped run in this process need not keep time.
        mock.patch(
            "physrc.acquisition.station.SteppedPlayer",
            lambda *parts, paced: SteppedPlayer(*parts, paced=False),
        ),
    ):
        for role, model in models.items():
            rig[role]["address"] = bench.addresses[model]
        yield bench, bench.instruments[models["source"]], rig


def is_on(source):
    return any(source.output.values()) if isinstance(source.output, dict) else source.output


def merged(tables, changes):
    """With the keys of each changed table replaced. None removes one."""
    tables = copy.deepcopy(tables)
    for name, table in changes.items():
        both = {} if table is None else tables.get(name, {}) | table
        tables[name] = {key: value for key, value in both.items() if value is not None}
        if table is None:
            del tables[name]
    return tables


def write_rig(tables, path):
    """JSON's strings, numbers and lists are TOML's too."""
    lines = (
        line
        for name, table in tables.items()
        for line in [f"[{name}]", *(f"{key} = {json.dumps(value)}" for key, value in table.items())]
    )
    path.write_text("\n".join(lines))
    return path


def true_states(path, nodes, **changes):
    """What the bare ESN makes of the stored drive, and the rows that have forgotten their segment's start."""
    with xr.open_dataset(path) as file:
        stored = file.isel(time=slice(int(file.committed)))
        drive, segment = stored.drive.values, stored.segment.values
    settings = {key: value for key, value in NETWORK.items() if key != "noise"} | changes
    states = ESN(**settings).run(drive.ravel())[:, nodes].reshape(*drive.shape, -1)
    settled = np.append(np.zeros(20, bool), segment[20:] == segment[:-20])
    return states.transpose(0, 2, 1).reshape(len(drive), -1), settled


def assert_faithful(recording, path, pairing):
    """Every settled row is the ESN's own state, within the noise. A spliced or shifted block is not."""
    truth, settled = true_states(path, PAIRINGS[pairing][3])
    volts = recording.states.values * (1e6 if recording.states.units == "A" else 1)
    errors = (volts - truth)[..., settled, :]
    assert settled.mean() > 0.5
    assert np.abs(errors).max() < 5 * NETWORK["noise"]
    assert abs(errors.mean()) < 0.25 * NETWORK["noise"]


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)
