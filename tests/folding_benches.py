"""Random benches for folding, each with the truth that it must recover or a fault that it must refuse."""

import numpy as np
from multiplexed import capture, network
from scipy.signal import lfilter

from physrc import PhysrcError
from physrc.preprocessing.folding.fold import fold_trace
from physrc.preprocessing.stimulus import masked_waveform

INPUTS = {
    "uniform": lambda random, steps: random.uniform(-1, 1, steps),
    "positive": lambda random, steps: random.uniform(0.2, 1, steps),
    "gaussian": lambda random, steps: random.normal(0, 0.4, steps),
    "binary": lambda random, steps: random.choice([-1.0, 1], steps),
    "levels": lambda random, steps: random.choice(np.linspace(-1, 1, 5), steps),
    "smooth": lambda random, steps: lfilter([0.3], [1, -0.9], random.uniform(-1, 1, steps)),
}
MASKS = {
    "none": lambda random, slots: np.ones(slots),
    "binary": lambda random, slots: random.permutation(np.resize([1.0, -1], slots)),
    "uniform": lambda random, slots: random.uniform(-1, 1, slots),
    "positive": lambda random, slots: random.choice([0.7, 1], slots),
    "zero last": lambda random, slots: np.append(np.resize([1.0, -1, -1], slots - 1), 0),
}
CHOICES = {
    "input": list(INPUTS),
    "mask": list(MASKS),
    "mask_given": [False, True],
    "source": ["drive", "drive", "drive", "both", "input"],
    "steps": [30, 120, 300, 300, 600],
    "slots": [1, 3, 8, 20],
    "rate": [2, 3, 4, 7.3, 20],
    "ppm": [0, 0, 80, -1500],
    "edge": [("sharp", 0), ("area", 0), ("rc", 0.1), ("rc", 0.3), ("gaussian", 0.15)],
    "drive_noise": [0, 0.003, 0.03, 0.15],
    "noise": [0, 0.003, 0.03],
    "cable": [0, 0, 0.3, 2.4, -1.3],
    "idle": [0, 0, 0.1, 1.5],
    "code": [0, 0, 0.008],
    "repeats": [1, 1, 1, 2],
    "fault": [None] * 6 + ["glitch", "marker", "lost samples", "wrong rate", "half step", "other input"],
}


def draw_bench(seed):
    random = np.random.default_rng(seed)
    return {name: values[random.integers(len(values))] for name, values in CHOICES.items()}


def judge(seed):
    """What is wrong with the folding of a bench, or None."""
    bench, random = draw_bench(seed), np.random.default_rng([seed, 1])
    steps, slots, fault = bench["steps"], bench["slots"], bench["fault"]
    input = INPUTS[bench["input"]](random, steps)
    mask = MASKS[bench["mask"] if slots > 1 else "none"](random, slots)
    states, levels = network(input, slots, seed), np.outer(input, mask)
    nominal = max(4, slots * bench["rate"])
    period = nominal * (1 + 1e-6 * bench["ppm"])
    start = (steps * bench["idle"] + 8 * (fault == "marker") - random.uniform(0.2, 0.8)) * period
    samples = int(start + steps * period * (1 + bench["idle"]) - 0.3 * period)
    cable = bench["cable"] * period / slots if slots > 3 and bench["source"] != "input" else 0
    ahead = 8 * (fault == "marker")
    levels = masked_waveform(input, mask).samples.reshape(-1, slots) if ahead else levels
    traces, drives = [], []
    for begins in start + np.arange(bench["repeats"]) * random.uniform(-3, 3):
        drive = capture(levels, period, begins - ahead * period, samples, *bench["edge"])
        drive = drive + 0.3 + bench["drive_noise"] * random.normal(size=samples)
        drives.append(np.round(drive / bench["code"]) * bench["code"] if bench["code"] else drive)
        trace = capture(states, period, begins + cable, samples, *bench["edge"])
        traces.append(trace + bench["noise"] * random.normal(size=samples))
    traces, drives = np.array(traces), np.array(drives)
    middle = int(start + period * steps / 2)
    if fault == "glitch":
        drives[:, middle + int(period) * np.arange(0, 9, 1.7).astype(int)] += random.choice([5, 60])
    if fault == "lost samples":
        traces, drives = np.delete([traces, drives], np.s_[middle : middle + int(0.4 * period) + 1], 2)
    known = INPUTS[bench["input"]](random, steps) if fault == "other input" else input
    must_refuse = fault in ("lost samples", "wrong rate", "half step") or (
        fault == "other input" and bench["source"] != "drive"
    )
    try:
        folded = fold_trace(
            traces[..., None],
            None if bench["source"] == "drive" else known,
            drive=None if bench["source"] == "input" else drives,
            samples_per_step=nominal * {"wrong rate": 1.03, "half step": 0.5}.get(fault, 1),
            virtual_nodes=slots,
            mask=mask if bench["mask_given"] else None,
        )
    except PhysrcError as error:
        return None if must_refuse else f"refused: {error}"
    return "not refused" if must_refuse else _compare(folded, bench, input, states, start, period, cable)


def _compare(folded, bench, input, states, start, period, cable):
    first, rows = round((folded.start_sample - start) / period), folded.sizes["time"]
    if abs(folded.start_sample + folded.lag_samples - start - first * period - cable) > max(
        1, 0.45 * period / bench["slots"]
    ):
        return "the slots are misplaced"
    if first < 0 or first + rows > len(input) or rows < len(input) - 4:
        return f"steps {first} to {first + rows} of {len(input)}"
    read, played = folded.input.values, input[first : first + rows]
    kept = np.isfinite(read)
    if np.sum(~kept) > 6 * (bench["fault"] == "glitch"):
        return "inputs are missing"
    allowed = (
        0.02
        + 3 * bench["drive_noise"] / np.sqrt(period)
        + 0.15 / bench["rate"] * (bench["edge"][0] != "sharp")
    )
    slope, offset = np.polyfit(played[kept], read[kept], 1)
    if np.std((read[kept] - offset) / slope - played[kept]) > allowed:
        return "the input is misread"
    if slope < 0 and (bench["mask_given"] or bench["mask"] in ("none", "positive")):
        return "the input is inverted"
    found, true = len(np.unique(read[kept])), len(np.unique(played))
    if (
        bench["drive_noise"] < 0.1
        and bench["edge"][0] == "sharp"
        and (found != true if true <= 5 else found < 20)
    ):
        return "the levels are wrong"
    allowed = 0.005 + 1.3 * bench["noise"] + (0.03 + 0.3 / bench["rate"]) * (bench["edge"][0] != "sharp")
    if not np.nanstd(folded.states.values - states[first : first + rows]) < allowed:
        return "the states are wrong"
    return None
