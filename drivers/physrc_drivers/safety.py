"""The one place through which every level passes, and that leaves the device safe whatever went wrong."""

import math
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

import numpy as np

from physrc_drivers.interfaces import Glitch, InstrumentError, Output, Source

RAMP_STEPS = 50
# The pause before each attempt at a shutdown. From the third on, a step that fails stops no later one.
PAUSES, ORDERLY_ATTEMPTS = (0, 0, 0.2, 0.4, 0.6), 2
MAX_READS = 4
# An instrument holds a level to only so many digits, and may so report one just past the limit.
READ_BACK_ERROR = 1e-3


class OutputMayBeOn(InstrumentError):
    """A source could not be confirmed off."""

    def __init__(self, cause: str) -> None:
        super().__init__(f"THE OUTPUT MAY STILL BE ON: ramp it down and switch it off by hand. {cause}")


class Guard:
    """Sets a source's levels, and sends none beyond its limits, whatever the instrument answers.

    `reach` is the size of the drive, against which a read-back is judged. By default it is the limit.
    """

    def __init__(self, source: Source, reach: float | None = None) -> None:
        self.source = source
        self._limit_name, self._limit = source.limits.of(source.input_units)
        self._reach = reach or self._limit
        # The last level that was set or, where that is not known, the most that it can be.
        self._level: float | None = None
        self._ceiling = math.inf
        self._should_be_on = self._was_on = False
        self._hurried, self._deadline = threading.Event(), math.inf
        # Whether an output that should have been on was found off, when it was shut down after an error.
        self.went_off = False

    def check(self, levels: np.ndarray | float) -> None:
        """Refuse levels of which any is beyond the limit, or not a number."""
        if not np.all(np.abs(levels) <= self._limit * (1 + 1e-8)):
            raise InstrumentError(f"A level would pass limits.{self._limit_name}. Nothing of it was sent.")

    def switch_on(self) -> None:
        """Switch on at zero, for a stepped drive."""
        self.set_level(0.0)
        self.source.switch(True)
        self._should_be_on = self.source.has_switch

    def set_level(self, level: float) -> float:
        """Go to a level. Returns the real one, as far as it can be known."""
        self.check(level)
        # If the exchange fails, the output is at either level, and the ramp starts from the smaller.
        self._level = min(self._level or 0.0, level, key=abs)
        real = self.source.real_level(self._send(level))
        units = self.source.input_units
        if not abs(real - level) <= max(self._reach / 2, self.source.resolution):
            raise InstrumentError(
                f"The source was set to {level:g} {units}, but reports {real:g}. Check its range, and "
                "that its replies have not fallen behind."
            )
        if abs(real) > self._limit * (1 + READ_BACK_ERROR):
            raise InstrumentError(
                f"The source made {real:g} {units} of {level:g}, beyond limits.{self._limit_name}. "
                "Narrow stimulus.range."
            )
        return real

    def load(self, levels: np.ndarray, rate: float) -> np.ndarray:
        """Put levels into the source's memory. Returns the real ones."""
        self.check(levels)
        # Loading or playing may switch the output on, although someone has since switched it off.
        self.check_on()
        self._should_be_on = False
        self._level, self._ceiling = None, float(np.abs(levels).max())
        real = self.source.load(np.clip(levels, -self._limit, self._limit), rate)
        self.check(real)
        self._note_switch()
        return real

    def finish(self) -> None:
        """Confirm that a play from memory has ended, and that the output did not go off during it."""
        self.source.finish()
        if self._should_be_on:
            self.check_on()
        else:
            self._note_switch()

    def check_on(self) -> None:
        """End the run if an output that was left on is off."""
        if self._should_be_on and not self.source.is_on():
            raise output_went_off()

    def _note_switch(self) -> None:
        """Some sources switch their output themselves, when they load or for the length of a play."""
        self._should_be_on = self.source.has_switch and self.source.is_on()

    def hurry(self, seconds: float) -> None:
        """From any thread: let every ramp, also one under way, end within `seconds` from now."""
        self._deadline = time.monotonic() + seconds
        self._hurried.set()

    def shut_down(self, *, after_error: bool = False) -> bool:
        """Ramp to zero, switch off and read that back, or raise `OutputMayBeOn`. Returns whether it was on.

        Each further attempt has a new connection, and so has the first one `after_error`.
        """
        self._was_on = False
        self._should_be_on &= after_error
        for attempt, pause in enumerate(PAUSES):
            time.sleep(pause)
            errors = self._attempt(after_error or attempt > 0, is_orderly=attempt < ORDERLY_ATTEMPTS)
            if not errors:
                self._level, self._ceiling = None, math.inf
                return self._was_on
        raise OutputMayBeOn(str(errors[0]) or repr(errors[0])) from errors[0]

    def _attempt(self, reconnect: bool, *, is_orderly: bool) -> list[Exception]:
        """Returns what kept the output from being confirmed safe, if anything did."""
        errors: list[Exception] = []
        can_connect = True

        def succeeds(step: Callable[[], object]) -> bool:
            nonlocal reconnect, can_connect
            if errors and is_orderly:
                return False
            if reconnect and can_connect:
                reconnect = False
                can_connect = succeeds(self.source.open)
                if errors and is_orderly:
                    return False
            try:
                step()
            except Exception as error:
                errors.append(error)
                reconnect = True
                return False
            return True

        zero = partial(self._send, 0.0)
        is_down = succeeds(self._ramp_down) or succeeds(zero)
        if not is_down and not is_orderly and self._level is not None:
            # Whether a failed zero arrived cannot be known, so a later ramp must ask where to start.
            self._ceiling = abs(self._level)
            self._level = None
        is_off = succeeds(self._switch_off)
        # Zero follows the switch, since a resting waveform would jump if its offset changed.
        is_zero = succeeds(zero)
        return [] if is_off and is_zero and succeeds(self._confirm_safe) else errors

    def _send(self, level: float) -> float:
        most, step = self._limit, self.source.resolution
        if step:
            level, most = step * round(level / step), min(most, step * math.floor(most / step + 1e-9))
        level = max(-most, min(level, most)) + 0.0
        sent = self.source.set_level(level)
        # Only a stepped drive is known from its level: a waveform also has an amplitude.
        self._level = None if self._level is None else level
        return sent

    def _ramp_down(self) -> None:
        if (level := self._level) is not None:
            self._was_on = True
            if level:
                self._ramp(lambda share: self._send(share * level), 1.0)
            return
        self.source.abort()
        if self.source.has_switch and not self.source.is_on():
            return
        outputs = self._live_outputs()
        self._was_on |= self.source.has_switch or any(each.peak > self._near_zero for each in outputs)
        for output in outputs:
            most = self.source.limits.of(output.units)[1]
            most = min(most, self._ceiling) if output.units == self.source.input_units else most
            if output.peak:
                self._ramp(output.scale, min(1.0, most / output.peak))

    def _live_outputs(self) -> list[Output]:
        """A late reply answers the next query, so an answer counts only once it has come twice."""
        before = self.source.live_outputs()
        for _ in range(MAX_READS - 1):
            now = self.source.live_outputs()
            if len(now) == len(before) and all(
                abs(new.peak - old.peak) <= max(old.peak, self._reach) / RAMP_STEPS < math.inf
                for new, old in zip(now, before, strict=True)
            ):
                return now
            before = now
        raise Glitch("The source reports another level each time it is asked.")

    def _ramp(self, scale: Callable[[float], object], start: float) -> None:
        """Call `scale` with shares that fall from just under `start` to 0, over the rig's ramp time."""
        left = RAMP_STEPS
        while left:
            began = time.monotonic()
            left -= 1
            scale(start * left / RAMP_STEPS)
            took, pause = time.monotonic() - began, self.source.limits.ramp / RAMP_STEPS
            if self._hurried.wait(pause) and left:
                # Shorter pauses come first, and larger steps only if the instrument is too slow for that.
                spare = max(self._deadline - time.monotonic(), 0)
                time.sleep(max(min(pause, spare / left - took), 0))
                if took * left > spare:
                    left -= min(math.ceil(left * took / max(spare, took)), left) - 1

    def _switch_off(self) -> None:
        if self._should_be_on:
            self._should_be_on = False
            with suppress(Exception):
                self.went_off = not self.source.is_on()
        self.source.switch(False)

    def _confirm_safe(self) -> None:
        # Twice, since the first answer may be a late one to another query.
        for _ in range(2):
            if self.source.has_switch:
                if self.source.is_on():
                    raise Glitch("It still reports that it is on.")
            elif not abs(level := self.source.level()) <= self._near_zero:
                raise Glitch(f"It still reports {level:g} {self.source.level_units}.")

    @property
    def _near_zero(self) -> float:
        return max(self._reach / RAMP_STEPS, self.source.resolution / 2)


def output_went_off() -> InstrumentError:
    """It ends the run, since someone may have switched the output off in order to touch the device."""
    return InstrumentError(
        "The source's output went off during the run, so the block in progress is discarded. "
        "Check its OUTPUT key and its interlock; --resume then continues the run."
    )
