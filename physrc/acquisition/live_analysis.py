"""The analysis that follows a growing file. In a process of its own, it cannot stall or crash a run."""

import json
import math
import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from physrc.core.errors import PhysrcError
from physrc.core.findings import Finding, read_findings
from physrc.core.formatting import DECIBELS_PER_RELATIVE_ERROR, to_decibels
from physrc.core.ranges import capacity_headroom, shows_range, whole_capacity
from physrc.io.stream import opened, read_stream

# A new analysis starts once the file has grown by this factor, or at all after so many seconds.
GROWTH, LONGEST_PAUSE = 1.15, 600
# Once the whole file has been analysed at this many steps, later steps are analysed alone and averaged in,
# until it has grown by this factor. Only the whole shows what is slower than a part.
POOLED_FROM, POOLED_GROWTH = 100_000, 2
NOT_POOLED = frozenset({"repeating_input", "drift", "changing_device"})
# The parts' γ must agree within so many standard errors, and their capacities within this share. A degree may
# be missing from the new part only if its error there, in dB, would be larger than this.
AGREEMENT, CAPACITY_AGREEMENT, SURELY_DETECTED = 4, 0.01, 0.3
# Seconds between looks at the file, and at whether the parent still listens.
_PAUSE = 0.25
if sys.platform == "win32":
    _BACKGROUND = subprocess.BELOW_NORMAL_PRIORITY_CLASS
else:
    _BACKGROUND = 0


@dataclass(frozen=True)
class LiveEstimate:
    """The answer after `steps` steps. `snr` maps each detected degree to its γ and standard error, in dB."""

    steps: int
    snr: dict[int, tuple[float, float]] = field(default_factory=dict)
    floor: float | None = None
    capacity: float | None = None
    findings: list[Finding] = field(default_factory=list)
    # Why there are no figures yet.
    problem: str = ""
    # Whether the analysis itself has ended, so that no figures will come.
    has_ended: bool = False
    # Whether the noise may be much less than `floor`, so that each γ is a lower limit; and the same for the
    # capacity, which may be much more.
    is_snr_open: bool = False
    is_capacity_open: bool = False

    def is_known_to(self, precision: float, degree: int) -> bool:
        """A lower limit is not known to any precision, however small its error."""
        errors = [error for each, (_, error) in self.snr.items() if each <= degree]
        return bool(errors) and not self.is_snr_open and all(error <= precision for error in errors)


def analyze_stream(path: Path, start: int = 0) -> LiveEstimate:
    """The answer for all that a growing file holds so far, from step `start` on."""
    import physrc

    recording = read_stream(path, start)
    steps = recording.sizes["time"]
    try:
        result = physrc.analyze(recording)
    except PhysrcError as error:
        return LiveEstimate(steps, problem=str(error))
    columns = (result[name].values.tolist() for name in ("degree", "snr", "snr_stderr"))
    snr = {
        degree: (to_decibels(ratio), DECIBELS_PER_RELATIVE_ERROR * error / ratio)
        for degree, ratio, error in zip(*columns, strict=True)
        if ratio > 0
    }
    return LiveEstimate(
        steps,
        snr,
        to_decibels(result.noise_floor),
        float(whole_capacity(result)[0]),
        read_findings(result),
        is_snr_open=shows_range(result),
        is_capacity_open=bool(capacity_headroom(result) > 0),
    )


class Follower:
    """The answer for a growing file. While a long run holds steady, an update reads only the new steps."""

    def __init__(self, path: Path) -> None:
        self.latest = LiveEstimate(0)
        self._path, self._whole_steps = path, 0

    def update(self, steps: int) -> LiveEstimate:
        """The answer for at least the `steps` steps that the file is known to hold."""
        before, pooled = self.latest, None
        is_recent = (
            POOLED_FROM <= self._whole_steps <= before.steps < steps < POOLED_GROWTH * self._whole_steps
        )
        if is_recent and _can_pool(before):
            pooled = _pooled(before, analyze_stream(self._path, before.steps))
        self.latest = pooled or analyze_stream(self._path)
        if not pooled:
            self._whole_steps = self.latest.steps
        return self.latest


def _can_pool(estimate: LiveEstimate) -> bool:
    """Limits do not average, and nor do the errors of steps that repeat or drift."""
    is_open = estimate.is_snr_open or estimate.is_capacity_open
    return bool(estimate.snr) and not is_open and NOT_POOLED.isdisjoint(dict(estimate.findings))


def _pooled(old: LiveEstimate, new: LiveEstimate) -> LiveEstimate | None:
    """The mean of two parts of a run, or None if the new part differs or brings news."""
    if not _can_pool(new) or dict(new.findings).keys() - dict(old.findings) or new.snr.keys() - old.snr:
        return None
    if not (old.capacity and new.capacity and old.floor and new.floor):
        return None
    if abs(new.capacity - old.capacity) > CAPACITY_AGREEMENT * old.capacity:
        return None
    share, snr = new.steps / (old.steps + new.steps), dict(old.snr)
    for degree, (value, error) in old.snr.items():
        if degree in new.snr:
            new_value, new_error = new.snr[degree]
            if abs(new_value - value) > AGREEMENT * math.hypot(error, new_error):
                return None
            snr[degree] = (
                value + share * (new_value - value),
                math.hypot((1 - share) * error, share * new_error),
            )
        elif error * math.sqrt(old.steps / new.steps) < SURELY_DETECTED:
            return None
    return replace(
        old,
        steps=old.steps + new.steps,
        snr=snr,
        floor=old.floor + share * (new.floor - old.floor),
        capacity=old.capacity + share * (new.capacity - old.capacity),
    )


class Analyst:
    """Starts that process, and passes on what it finds."""

    def __init__(self, path: Path, on_estimate: Callable[[LiveEstimate], None] = lambda _: None) -> None:
        self.latest: LiveEstimate | None = None
        self._path, self._on_estimate = path.absolute(), on_estimate
        self._process: subprocess.Popen[bytes] | None = None
        self._listener = threading.Thread(target=self._listen, daemon=True)
        self._closed, self._turn = threading.Event(), threading.Lock()

    def start(self) -> None:
        if self._listener.ident is None:
            self._listener.start()

    def close(self) -> None:
        with self._turn:
            self._closed.set()
            if self._process is not None:
                self._process.kill()
        if self._listener.ident is not None:
            self._listener.join()

    def _listen(self) -> None:
        with self._turn:
            if self._closed.is_set():
                return
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, str(self._path)],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                env=os.environ | {"OPENBLAS_NUM_THREADS": str(max(1, (os.cpu_count() or 1) // 2))},
                creationflags=_BACKGROUND,
            )
        with self._process as process:
            for line in process.stdout or ():
                if line.endswith(b"\n") and line.strip():
                    values = json.loads(line)
                    snr = {int(degree): tuple(pair) for degree, pair in values["snr"].items()}
                    findings = [Finding(*pair) for pair in values["findings"]]
                    self.latest = LiveEstimate(**values | {"snr": snr, "findings": findings})
                    self._on_estimate(self.latest)
        if not self._closed.is_set():
            problem = "The live analysis has ended. The run goes on to its last step."
            self.latest = LiveEstimate(
                self.latest.steps if self.latest else 0, problem=problem, has_ended=True
            )


def _work(path: Path) -> None:
    """Print an estimate whenever the file has grown, until the parent has gone."""
    turn = threading.Lock()

    def send(line: str) -> None:
        try:
            with turn:
                print(line, flush=True)
        except OSError:
            os._exit(0)

    def end_with_parent() -> None:
        # An empty line fails once nobody listens. Waiting on standard input instead would, on Windows,
        # deadlock the loading of SciPy's libraries.
        while True:
            send("")
            time.sleep(_PAUSE)

    threading.Thread(target=end_with_parent, daemon=True).start()
    if hasattr(os, "nice"):
        os.nice(10)
    follower, analysed, when = Follower(path), 0, time.monotonic()
    while True:
        with opened(path) as (_, steps):
            is_due = not analysed <= steps < GROWTH * analysed or time.monotonic() - when > LONGEST_PAUSE
        if steps != analysed and is_due:
            found = follower.update(steps)
            send(json.dumps(asdict(found)))
            analysed, when = found.steps, time.monotonic()
        time.sleep(_PAUSE)


if __name__ == "__main__":
    _work(Path(sys.argv[1]))
