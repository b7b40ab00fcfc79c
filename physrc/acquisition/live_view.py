"""The live view: a progress bar and, above it, one more row each time the answer is updated."""

import time
from pathlib import Path
from typing import Self

import xarray as xr

from physrc.acquisition.live_analysis import Analyst, LiveEstimate
from physrc.core.locks import is_being_written
from physrc.core.messages import progress, tell
from physrc.io.stream import opened, read_stream, sessions_of

SHOWN_DEGREES = 5


class LiveView:
    def __init__(self, steps: int, target: int) -> None:
        self._bar = progress(None, "Recording", total=target, unit="step")
        self._bar.miniters, self._bar.dynamic_miniters = 0, False
        self._bar.initial = self._bar.n = self._bar.last_print_n = steps
        self._shown: LiveEstimate | None = None
        self._said: set[str] = set()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._bar.close()

    def show(self, steps: int, estimate: LiveEstimate | None) -> None:
        self._bar.update(steps - self._bar.n)
        if estimate is None or estimate is self._shown:
            return
        self._shown = estimate
        if estimate.problem:
            # The numbers in such a message change as the run grows, but its news does not.
            self._say_once(estimate.problem[:12], f"No answer yet. {estimate.problem}")
            return
        degrees = range(1, SHOWN_DEGREES + 1)
        self._say_once("header", _row("steps", "capacity", "floor, dB", [f"γ{each}, dB" for each in degrees]))
        cells = [_cell(*estimate.snr[each]) if each in estimate.snr else "–" for each in degrees]
        self.say(_row(f"{estimate.steps:,}", f"{estimate.capacity:.2f}", f"{estimate.floor:.1f}", cells))
        for finding in estimate.findings:
            self._say_once(finding["code"], f"  {finding['code']}: {finding['message']}")

    def say(self, message: str) -> None:
        self._bar.clear()
        tell(message)

    def _say_once(self, topic: str, message: str) -> None:
        if topic not in self._said:
            self._said.add(topic)
            self.say(message)


def watch(path: Path, *, once: bool = False) -> xr.Dataset:
    """Show a run that another process records until it ends, then return its recording."""
    while is_being_written(path) and not path.exists():
        time.sleep(0.2)
    steps, target, status = _state(path)
    if not once and is_being_written(path):
        analyst = Analyst(path)
        analyst.start()
        try:
            with LiveView(steps, target) as view:
                while is_being_written(path):
                    view.show(_state(path)[0], analyst.latest)
                    time.sleep(0.5)
        finally:
            analyst.close()
        steps, target, status = _state(path)
    status = "running" if is_being_written(path) else status or "cut off; --resume continues it"
    tell(f"{path}: {steps:,} of {target:,} steps, {status}")
    return read_stream(path)


def _state(path: Path) -> tuple[int, int, str | None]:
    with opened(path) as (file, steps):
        session = sessions_of(file)[-1]
    return steps, session["target"], session.get("status")


def _cell(decibels: float, error: float) -> str:
    return f"{decibels:.2f} ± {max(error, 0.01):.2f}"


def _row(steps: str, capacity: str, floor: str, cells: list[str]) -> str:
    return f"{steps:>10}{capacity:>10}{floor:>11}" + "".join(f"{cell:>15}" for cell in cells)
