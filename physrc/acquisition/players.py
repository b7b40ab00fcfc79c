"""Playing a block of input and reading the answer, and knowing when the drive was interrupted."""

import math
import time
from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
from physrc_drivers.interfaces import Digitiser, InstrumentError, Source, Trace

from physrc.acquisition.rigs import Stimulus
from physrc.acquisition.storage import Block
from physrc.acquisition.traces import fold_levels
from physrc.core.errors import PhysrcError
from physrc.io.streams import CLIPPED, COMPLIANCE, HOLE

USUAL_BLOCK, SHORTEST_BLOCK = 5_000, 100
# About a million of a scope's samples, which even a small one holds.
USUAL_LEVELS = 100_000
# A level that comes late by more than this share of its period has interrupted the drive.
LATE = 0.25
MOST_LATE = 0.05
OVERFLOW = 9e37


@dataclass(frozen=True)
class Play:
    """One entry for each level."""

    sent: np.ndarray
    values: np.ndarray  # (level, channel)
    flags: np.ndarray  # (level, channel)
    times: np.ndarray  # on time.monotonic's clock
    overheld: np.ndarray  # the next level came late


class Player(ABC):
    """Turns plays into blocks. A block continues the one before only where `is_continuous` says so."""

    is_continuous = False
    between_blocks: str

    def __init__(self, source: Source, digitiser: Digitiser, stimulus: Stimulus) -> None:
        self.source, self.digitiser, self.stimulus = source, digitiser, stimulus
        self.slots = len(stimulus.weights)
        # On the way from zero to a biased drive, the device sees no larger jump than the drive makes itself.
        low, high = stimulus.extremes
        self.ramp_levels = min(math.ceil(stimulus.reach / (high - low) - 1e-9), 20)
        self.block = stimulus.block or self._usual_block()
        self._unbroken = False

    def restart(self) -> None:
        """The instruments were just set up, and the source is off."""
        self._unbroken = False

    def record(self, steps: int, number: int) -> Block:
        """Play fresh input, which `number` selects, after a washout unless the drive is unbroken."""
        stimulus, joined = self.stimulus, self._unbroken and self.is_continuous
        washout = 0 if joined else stimulus.washout
        values, levels = stimulus.draw(washout + steps, number)
        self._check(levels)
        plays = [self._play(levels) for _ in range(stimulus.repeats)]

        def by_step(name: str) -> np.ndarray:
            """(repeat, step, slot, …)"""
            stacked = np.array([getattr(play, name)[washout * self.slots :] for play in plays])
            return stacked.reshape(len(plays), steps, self.slots, *stacked.shape[2:])

        states = by_step("values").transpose(1, 0, 3, 2).reshape(steps, len(plays), -1)
        flags = np.bitwise_or.reduce(by_step("flags")).transpose(0, 2, 1).reshape(steps, -1)
        holes = ~(np.abs(states) < OVERFLOW)
        # A step that was held too long stands alone: it is neither its neighbours' past nor their future.
        overheld = np.logical_or.reduce(by_step("overheld"), (0, 2))
        breaks = overheld | np.append(not joined, overheld[:-1])
        self._unbroken = not overheld[-1]
        drive = by_step("sent")[0]
        is_plain = stimulus.weights.tolist() == [1]
        return Block(
            input=drive[:, 0] - stimulus.offset if is_plain else values[washout:],
            drive=drive,
            states=np.where(holes, np.nan, states).astype(np.float32),
            flags=(flags | HOLE * holes.any(1)).astype(np.int8),
            time=by_step("times")[0, :, 0],
            breaks=breaks,
        )

    def _check(self, levels: np.ndarray) -> None:
        """The rig was checked as a whole. This is the last look before the levels leave."""
        name, most = self.source.limits.of(self.source.input_units)
        if not (np.abs(levels) <= most * (1 + 1e-8)).all():
            raise InstrumentError(f"A level would pass limits.{name}. Nothing of it was sent.")

    def _lead_in(self, first: float) -> np.ndarray:
        return np.linspace(0, first, self.ramp_levels, endpoint=False)

    def _usual_block(self) -> int:
        """Long, since each segment loses its first rows, but no more than about a minute's work."""
        return int(np.clip(60 * self.stimulus.rate / self.stimulus.repeats, 4 * SHORTEST_BLOCK, USUAL_BLOCK))

    def _readings(self, sent: np.ndarray, began: float) -> Play:
        found = self.digitiser.fetch()
        if isinstance(found, Trace):
            levels = fold_levels(found, sent, self.stimulus.level_rate)
            values, flags = levels.values, CLIPPED * levels.clipped.astype(np.int8)
            times = np.arange(len(sent)) / self.stimulus.level_rate
        else:
            values, times = found.values, found.times
            flags = np.broadcast_to(COMPLIANCE * found.limited[:, None].astype(np.int8), values.shape)
        return Play(sent, values, flags, began + times, np.zeros(len(sent), bool))

    @abstractmethod
    def _play(self, levels: np.ndarray) -> Play: ...


class ClockedPlayer(Player):
    """The source plays from its memory. Loading the next block takes time, so each block is a segment."""

    between_blocks = "the drive returns to zero and the output may switch off, so each block is a segment"

    def __init__(self, source: Source, digitiser: Digitiser, stimulus: Stimulus) -> None:
        super().__init__(source, digitiser, stimulus)
        memory = min(source.memory, digitiser.memory)
        fits = (memory - 2 * self.ramp_levels - 2) // self.slots - stimulus.washout
        if fits < (stimulus.block or SHORTEST_BLOCK):
            remedy = (
                "set source.sweep = false" if isinstance(source, Digitiser) else "lower digitiser.samples"
            )
            raise PhysrcError(
                f"stimulus.block: a play holds {memory:,} levels, or {max(fits, 0):,} steps after washout. "
                f"Set a block that fits, use fewer virtual nodes or less washout, or {remedy}."
            )
        usual = max(USUAL_LEVELS // self.slots - stimulus.washout, 4 * SHORTEST_BLOCK)
        self.block = stimulus.block or min(self.block, usual, fits)

    def restart(self) -> None:
        super().restart()
        if self.source.worst_gain > 1 and self.digitiser.measures_drive:
            # A missing load would raise the drive. It is found at a level that stays safe even then.
            self._play(self.stimulus.draw(min(self.block, SHORTEST_BLOCK), 0)[1], 1 / self.source.worst_gain)

    def _play(self, levels: np.ndarray, share: float = 1.0) -> Play:
        # Ending on both extremes gives every block the same amplitude setting, and so the same gain.
        low, high = self.stimulus.extremes
        whole = share * np.concatenate(
            [self._lead_in(levels[0]), levels, [high, low], self._lead_in(low)[::-1]]
        )
        self.source.halt.sleep(0)
        sent = self.source.load(whole, self.stimulus.level_rate)
        self._check(sent)
        self.digitiser.arm(len(sent), self.stimulus.level_rate)
        began = time.monotonic()
        self.source.play()
        play = self._readings(sent, began)
        self.source.finish()
        return Play(*(part[self.ramp_levels :][: len(levels)] for part in vars(play).values()))


class TimelessPlayer(Player):
    """A simulation waits for its next level however long that takes, so its blocks join."""

    def __init__(self, source: Source, digitiser: Digitiser, stimulus: Stimulus) -> None:
        super().__init__(source, digitiser, stimulus)
        self.is_continuous = stimulus.repeats == 1
        self.between_blocks = "the network keeps its state"

    def _usual_block(self) -> int:
        return int(
            np.clip(5_000_000 // (self.slots * len(self.digitiser.nodes)), SHORTEST_BLOCK, USUAL_BLOCK)
        )

    def _play(self, levels: np.ndarray) -> Play:
        sent = self.source.load(levels, self.stimulus.level_rate)
        self.source.play()
        return self._readings(sent, time.monotonic())


class SteppedPlayer(Player):
    """The computer sets each level and then reads the nodes. Its clock runs on from one block to the next."""

    def __init__(self, source: Source, digitiser: Digitiser, stimulus: Stimulus, *, paced: bool) -> None:
        self.is_continuous, self.paced = stimulus.repeats == 1, paced
        super().__init__(source, digitiser, stimulus)
        self.between_blocks = "the drive goes on at the same rate, and only a late step starts a new segment"
        self._due: float | None = None
        self._levels = self._late = 0

    def restart(self) -> None:
        super().restart()
        self._due = None

    def _usual_block(self) -> int:
        if not self.is_continuous:
            return super()._usual_block()
        return int(np.clip(self.stimulus.rate, 1, USUAL_BLOCK)) if self.paced else SHORTEST_BLOCK

    def _play(self, levels: np.ndarray) -> Play:
        source, period = self.source, self.paced / self.stimulus.level_rate
        due = self._switch_on(levels[0]) if self._due is None else self._due
        count, channels = len(levels), len(self.digitiser.nodes)
        sent, times, overheld = np.empty(count), np.empty(count), np.zeros(count, bool)
        values, flags = np.empty((count, channels)), np.zeros((count, channels), np.int8)
        for index, level in enumerate(levels.tolist()):
            source.halt.sleep(due - time.monotonic())
            times[index] = start = time.monotonic()
            self._levels += 1
            overheld[max(index - 1, 0)] |= self._is_late(start - due, period)
            sent[index] = source.set_level(level)
            source.halt.sleep(start + self.stimulus.settle * period - time.monotonic())
            values[index] = self.digitiser.sample()
            flags[index] = COMPLIANCE * source.at_limit()
            # Lost time is not made up, since that would cut the next levels short.
            due = max(due, start - 0.1 * period) + period
        if self._is_late(time.monotonic() - due, period):
            overheld[-1], due = True, time.monotonic()
        self._due = due
        return Play(sent, values, flags, times, overheld)

    def _switch_on(self, first: float) -> float:
        """Bring the device from zero to the drive. Returns the time at which the first level is due."""
        self.source.set_level(0.0)
        self.source.switch(True)
        for level in self._lead_in(first)[1:].tolist():
            self.source.set_level(level)
            self.source.halt.sleep(self.source.limits.ramp / self.ramp_levels)
        return time.monotonic()

    def _is_late(self, lateness: float, period: float) -> bool:
        """A rare late level costs a segment. Many leave segments too short to analyse, and end the run."""
        is_late = self.paced and lateness > LATE * period
        self._late += is_late
        if self._late >= 10 and self._late > MOST_LATE * self._levels:
            raise InstrumentError(
                f"The instruments cannot keep up {1 / period:g} levels a second: {self._late} of "
                f"{self._levels:,} came late. Lower stimulus.rate, stimulus.settle or nplc."
            )
        return is_late
