"""Whether the stated ranges hold the truth on simulated hardware. Name kinds to run only those."""

import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from timing import Row, show

import physrc

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from devices import KINDS, Truth, judge, record
from replayed import record_with_replays

RUNS = 10
FIRST_SEED = 200
REPLAYED = ("comparators", "relu", "delay_loop")


def one_pass(name: str) -> np.ndarray:
    """For each run: whether the total and the floor are held, the degrees within two errors and in all, and
    the widths of the two ranges."""
    truth, rows = Truth(name, runs=64, degrees=3), []
    for seed in range(FIRST_SEED, FIRST_SEED + RUNS):
        result = physrc.analyze(physrc.recording(*record(name, seed)))
        total, floor, degrees = judge(result, truth)
        with np.errstate(divide="ignore"):
            widths = (
                result.total_capacity_upper / result.total_capacity - 1,
                result.noise_floor / result.noise_floor_lower,
            )
        rows.append([total, floor, sum(degrees), len(degrees), widths[0], 10 * np.log10(widths[1])])
    return np.array(rows, float)


def replayed(name: str) -> str:
    """The largest errors of the floor and of the whole capacity."""
    truth, errors = Truth(name, runs=32), []
    for seed in range(FIRST_SEED, FIRST_SEED + RUNS):
        result = physrc.analyze(physrc.recording(*record_with_replays(name, seed)))
        true = truth.of(result.node.values.astype(int))
        whole = result.total_capacity + result.get("unresolved_capacity", 0)
        errors.append([10 * np.log10(result.noise_floor / true["floor"][0]), whole / true["total"][0] - 1])
    floor, whole = np.abs(np.array(errors, float)).max(axis=0)
    return f"floor {floor:.2f} dB, whole capacity {whole:.2%}"


def measure(names: Sequence[str] = tuple(KINDS)) -> Iterator[Row]:
    runs = {}
    for name in names:
        rows = runs[name] = one_pass(name)
        print(
            f"{name:20}",
            *rows[:, :4].sum(axis=0).astype(int),
            *rows[:, 4:].max(axis=0).round(3),
            file=sys.stderr,
        )
    for held_out, words in ((False, "developed on"), (True, "kept aside")):
        group = {name: rows for name, rows in runs.items() if KINDS[name].held_out == held_out}
        if not group:
            continue
        held = {name: rows[:, :2].mean(axis=0).min() for name, rows in group.items()}
        pooled = np.vstack(list(group.values()))
        short = ", ".join(f"{name} {share:.0%}" for name, share in held.items() if share < 0.9)
        found = (
            f"total {pooled[:, 0].mean():.1%}, floor {pooled[:, 1].mean():.1%}; under 90%: {short or 'none'}"
        )
        yield f"ranges hold the truth: {len(group)} kinds {words}, {RUNS} runs of 5,000 steps", found
        yield (
            "C₁ to C₃ within 2 standard errors, the same",
            f"{pooled[:, 2].sum() / pooled[:, 3].sum():.1%}",
        )
    if plain := [rows for name, rows in runs.items() if KINDS[name].plain]:
        total, floor = np.vstack(plain)[:, 4:].max(axis=0)
        yield (
            f"widest range on {len(plain)} kinds whose residual is noise",
            f"total {total:.1%}, floor {floor:.1f} dB",
        )
    for name in REPLAYED:
        if name in names:
            yield f"largest error with the default replays: {name}, {RUNS} runs", replayed(name)


if __name__ == "__main__":
    show(measure(sys.argv[1:] or tuple(KINDS)))
