"""From simulated instruments to the disk: speed, memory, and agreement with the bare ESN."""

import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import xarray as xr
from physrc_drivers.instruments.scopes import Scope
from timing import command, show

import physrc

SIMULATED = Path(__file__).parents[1] / "drivers" / "rigs" / "simulated.toml"
NETWORK = {"nodes": 10, "spectral_radius": 0.6, "seed": 1}
RATE, NOISE, DELAYS = 10_000, 0.01, {1: 12, 2: 5, 3: 4}
SCOPES = {"keysight_infiniivision": {}, "tektronix": {}, "rigol": {"trigger": 4}}


def measure() -> Iterator[tuple[str, str, str]]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "run.nc")
        physrc.acquire(SIMULATED, path, steps=100)
        for driver in SCOPES:
            rate = scope_rate(rig_of("keysight_33500b", driver, virtual_nodes=10), path)
            yield f"Acquire from a simulated {driver} scope to disk", f"{rate / 1e6:.1f} M samples/s", "≥ 2 M"
        for steps, goal in ((20_000, ""), (200_000, "memory flat")):
            cost = command("acquire", SIMULATED, "-o", path, "--force", "--no-analysis", "--steps", steps)
            yield f"`physrc acquire simulated.toml`, {steps:,} steps", str(cost), goal
        yield (
            "21 capacities through the drivers, against the bare ESN",
            f"at most {worst_error(path):.1f} σ off",
            "≤ 3 σ",
        )


def rig_of(source: str, digitiser: str | None, **stimulus: Any) -> dict[str, Any]:
    rig = {
        "source": {"driver": source, "address": "simulated"},
        "stimulus": {"range": [-1, 1], "rate": RATE, **stimulus},
        "limits": {"voltage": 1, "current": 0.01, "ramp": 0},
        "bench": {**NETWORK, "noise": NOISE},
    }
    if digitiser:
        scope = {"channels": [2, 3], "drive": 1, "range": [-1, 1], **SCOPES.get(digitiser, {})}
        settings = scope if digitiser in SCOPES else {"channels": [101, 102, 103]}
        rig["digitiser"] = {"driver": digitiser, "address": "simulated", **settings}
    return rig


def recorded(rig: dict[str, Any], path: Path, steps: int) -> tuple[xr.Dataset, list[tuple[int, float]]]:
    """A run, and the samples and the time step of each capture that a scope made for it."""
    captures, fetch = [], Scope.fetch

    def noted(scope: Scope) -> Any:
        trace = fetch(scope)
        captures.append((len(trace.values) * len(scope.recorded), trace.interval))
        return trace

    with mock.patch.object(Scope, "fetch", noted):
        return physrc.acquire(rig, path, steps=steps, force=True), captures


def scope_rate(rig: dict[str, Any], path: Path) -> float:
    """Samples transferred, folded and committed a second, with the simulator's own work included."""
    began = time.perf_counter()
    captures = recorded(rig, path, 30_000)[1]
    return sum(samples for samples, _ in captures) / (time.perf_counter() - began)


def worst_error(path: Path) -> float:
    """The largest difference at any degree, in the recording's standard errors, from 100,000 bare steps."""
    random = np.random.default_rng(0)
    drive = random.uniform(-1, 1, 100_000)
    states = physrc.ESN(**NETWORK).run(drive)
    direct = {**rig_of("esn", None), "source": {"driver": "esn", **NETWORK, "noise": NOISE}, "bench": None}
    cases = [
        *((rig_of("keysight_33500b", scope), [1, 2]) for scope in SCOPES),
        *((rig_of(meter, None), [0]) for meter in ("keithley_2400", "keithley_2450")),
        (rig_of("keithley_2450", "keysight_daq970a"), [0, 1, 2]),
        (direct, list(range(10))),
    ]
    errors = []
    for rig, nodes in cases:
        recording, captures = recorded(rig, path, 2_000)
        noise = NOISE
        if captures:
            # A scope adds its steps of about 2 V / 200, and averages the settled 70% of each level.
            noise = np.hypot(NOISE, 0.01 / 12**0.5) / (0.7 / RATE / captures[0][1]) ** 0.5
        bare = physrc.recording(states[:, nodes] + random.normal(0, noise, (len(drive), len(nodes))), drive)
        found, expected = (physrc.analyze(each, delays=DELAYS) for each in (recording, bare))
        errors.append(float((abs(found.capacity - expected.capacity) / found.capacity_stderr).max()))
    return max(errors)


if __name__ == "__main__":
    show(measure())
