"""Write the sample recordings again: python sample_data/write_samples.py

All are simulated, and a seed fixes each.
"""

import sys
from pathlib import Path

import numpy as np
from scipy.io import savemat
from scipy.signal import lfilter

import physrc


def write_esn(path: Path) -> None:
    """A plain table: the input, and one column for each node."""
    run = physrc.simulate(nodes=20, steps=3000, snr_db=35, seed=1)
    names = ["input", *(f"node_{number}" for number in range(1, 21))]
    table = np.column_stack([run.input, run.states])
    np.savetxt(path, table, fmt="%.5f", delimiter=",", header=",".join(names), comments="")


def write_electrodes(path: Path) -> None:
    """A source-measure unit's log as a European spreadsheet saves it: a title, units, decimal commas."""
    run = physrc.simulate(nodes=6, steps=1000, snr_db=30, seed=2)
    drive = 0.7 + 0.3 * run.input.values
    table = np.column_stack([0.2 * np.arange(1000), drive, 150 * drive, 0.2 + 0.1 * run.states.values])
    header = [
        "Simulated electrode array",
        "",
        ";".join(["Time", "Drive", "Current", *(f"E{number}" for number in range(1, 7))]),
        ";".join(["s", "V", "µA", *"VVVVVV"]),
    ]
    rows = [";".join(f"{value:.6g}" for value in row).replace(".", ",") for row in table]
    path.write_text("\n".join([*header, *rows, ""]), encoding="utf-8")


def write_scope(path: Path) -> None:
    """One nonlinear node in a delay loop, on a Rigol scope: CH1 is the held input and CH2 the response.

    A step lasts 20 samples and holds 10 virtual nodes. The capture starts inside a step.
    """
    random = np.random.default_rng(3)
    steps, nodes, samples_per_node = 800, 10, 2
    drive, mask = random.uniform(-1, 1, steps), random.uniform(-1, 1, nodes)
    slots = np.zeros(nodes + 1 + steps * nodes)
    for slot, value in enumerate(np.outer(drive, mask).ravel(), nodes + 1):
        slots[slot] = np.tanh(0.7 * slots[slot - nodes - 1] + 0.8 * value + 0.2)
    response = lfilter([0.9], [1, -0.1], np.repeat(slots[nodes + 1 :], samples_per_node))
    traces = np.column_stack([np.repeat(drive, nodes * samples_per_node), response])[7:]
    traces += random.normal(0, 0.003, traces.shape)
    header = "X,CH1,CH2,Start,Increment,\nSequence,Volt,Volt,0.000000e+00,1.000000e-06"
    table = np.column_stack([np.arange(len(traces)), traces])
    np.savetxt(path, table, fmt="%d,%.3f,%.3f,", header=header, comments="")


def write_repeats(path: Path) -> None:
    """A MATLAB workspace: `input`, and `states` as repeat × time × node."""
    run = physrc.simulate(nodes=8, steps=1000, snr_db=20, repeats=3, seed=4)
    savemat(path, {"input": run.input.values, "states": run.states.values.astype(np.float32)})


WRITERS = {
    "esn.csv": write_esn,
    "electrodes.csv": write_electrodes,
    "scope.csv": write_scope,
    "repeats.mat": write_repeats,
}

if __name__ == "__main__":
    folder = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent
    for name, write in WRITERS.items():
        write(folder / name)
