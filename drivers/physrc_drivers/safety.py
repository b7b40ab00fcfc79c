"""The one place through which every level passes, and that leaves the device safe whatever went wrong."""

import math
import threading
import time
from collections.abc import Callable, Sequence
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


class UnsafeError(InstrumentError):
    """Someone must look at the bench before anything is driven again."""


class OutputMayBeOn(UnsafeError):
    """A source or a knob could not be confirmed safe."""

    def __init__(self, cause: str) -> None:
        super().__init__(f"THE OUTPUT MAY STILL BE ON: ramp it down and switch it off by hand. {cause}")
        self.cause = cause


class Guard:
    """Sets a source's levels, and sends none beyond its limits, whatever the instrument answers.

    `reach` is the size of the drive, against which a read-back is judged. By default it is the limit.
    `name` is for messages.
    """

    # What to change if the source overshoots a limit.
    _remedy = "Narrow stimulus.range."

    def __init__(self, source: Source, reach: float | None = None, name: str = "source") -> None:
        self.source, self.name, source.rest = source, name, 0.0
        key, limit = source.limits.of(source.input_units)
        self._limit_name, self._low, self._high = f"limits.{key}", -limit, limit
        self._reach = reach or limit
        # The last level that was set or, where that is not known, the most that it can be.
        self._level: float | None = None
        self._ceiling = math.inf
        self._should_be_on = self._was_on = False
        self._hurried, self._deadline = threading.Event(), math.inf
        # Whether an output that should have been on was found off, when it was shut down after an error.
        self.went_off = False

    def check(self, levels: np.ndarray | float) -> None:
        """Refuse levels of which any is beyond the limit, or not a number."""
        if not self._is_within(levels, 1e-8):
            raise InstrumentError(f"A level would pass {self._limit_name}. Nothing of it was sent.")

    def _is_within(self, levels: np.ndarray | float, error: float) -> bool:
        margin = error * (self._high - self._low) / 2
        return bool(np.all((self._low - margin <= levels) & (levels <= self._high + margin)))

    def switch_on(self) -> None:
        """Switch on at rest, for a stepped drive."""
        self.set_level(self.source.rest)
        self.source.switch(True)
        self._should_be_on = self.source.has_switch

    def set_level(self, level: float) -> float:
        """Go to a level. Returns the real one, as far as it can be known."""
        self.check(level)
        # If the exchange fails, the output is at either level, and the ramp starts from the smaller.
        rest = self.source.rest
        last = rest if self._level is None else self._level
        self._level = min(last, level, key=lambda each: abs(each - rest))
        real = self.source.real_level(self._send(level))
        units = self.source.input_units
        if not abs(real - level) <= max(self._reach / 2, self.source.resolution):
            raise InstrumentError(
                f"The {self.name} was set to {level:g} {units}, but reports {real:g}. Check its range, and "
                "that its replies have not fallen behind."
            )
        if not self._is_within(real, READ_BACK_ERROR):
            raise InstrumentError(
                f"The {self.name} made {real:g} {units} of {level:g}, beyond {self._limit_name}. "
                + self._remedy
            )
        return real

    def load(self, levels: np.ndarray, rate: float) -> np.ndarray:
        """Put levels into the source's memory. Returns the real ones."""
        self.check(levels)
        # Loading or playing may switch the output on, although someone has since switched it off.
        self.check_on()
        self._should_be_on = False
        self._level, self._ceiling = None, float(np.abs(levels).max())
        real = self.source.load(np.clip(levels, self._low, self._high), rate)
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
            raise output_went_off(self.name)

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
        which = "" if self.name == "source" else f"It is the {self.name}. "
        raise OutputMayBeOn(which + (str(errors[0]) or repr(errors[0]))) from errors[0]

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

        zero = partial(self._send, self.source.rest)
        is_down = succeeds(self._ramp_down) or succeeds(zero)
        if not is_down and not is_orderly and self._level is not None:
            # Whether a failed zero arrived cannot be known, so a later ramp must ask where to start.
            self._ceiling = abs(self._level - self.source.rest)
            self._level = None
        is_off = succeeds(self._switch_off)
        # Zero follows the switch, since a resting waveform would jump if its offset changed.
        is_zero = succeeds(zero)
        return [] if is_off and is_zero and succeeds(self._confirm_safe) else errors

    def _round(self, level: float) -> float:
        """The nearest level that the source can give within the limits."""
        low, high, step = self._low, self._high, self.source.resolution
        if step:
            level = step * round(level / step)
            low = max(low, step * math.ceil(low / step - 1e-9))
            high = min(high, step * math.floor(high / step + 1e-9))
        return max(low, min(level, high)) + 0.0

    def _send(self, level: float) -> float:
        sent = self.source.set_level(level := self._round(level))
        # Only a stepped drive is known from its level: a waveform also has an amplitude.
        self._level = None if self._level is None else level
        return sent

    def _ramp_down(self) -> None:
        if (level := self._level) is not None:
            self._was_on = True
            if (output := self._output_at(level)).peak:
                self._ramp(output, 1.0)
            return
        self.source.abort()
        if self.source.has_switch and not self.source.is_on():
            return
        outputs = self._live_outputs()
        self._was_on |= self.source.has_switch or any(each.peak > self._near_zero for each in outputs)
        for output in outputs:
            is_own = output.units == self.source.input_units
            most = self._farthest if is_own else self.source.limits.of(output.units)[1]
            if output.peak:
                self._ramp(output, min(1.0, most / output.peak))

    @property
    def _farthest(self) -> float:
        """How far from rest a ramp may start."""
        return min(max(self._high - self.source.rest, self.source.rest - self._low), self._ceiling)

    def _output_at(self, level: float) -> Output:
        rest, units = self.source.rest, self.source.input_units
        return Output(abs(level - rest), units, lambda share: self._send(rest + share * (level - rest)))

    def _ask_outputs(self) -> list[Output]:
        return self.source.live_outputs()

    def _ramp_seconds(self, output: Output) -> float:
        return self.source.limits.ramp

    def _live_outputs(self) -> list[Output]:
        """A late reply answers the next query, so an answer counts only once it has come twice."""
        before = self._ask_outputs()
        for _ in range(MAX_READS - 1):
            now = self._ask_outputs()
            if len(now) == len(before) and all(
                abs(new.peak - old.peak) <= max(old.peak, self._reach) / RAMP_STEPS < math.inf
                for new, old in zip(now, before, strict=True)
            ):
                return now
            before = now
        raise Glitch(f"The {self.name} reports another level each time it is asked.")

    def _ramp(self, output: Output, start: float) -> None:
        """Scale an output by shares that fall from just under `start` to 0, over the ramp's time."""
        left = RAMP_STEPS
        while left:
            began = time.monotonic()
            left -= 1
            output.scale(start * left / RAMP_STEPS)
            took, pause = time.monotonic() - began, self._ramp_seconds(output) / RAMP_STEPS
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
            elif not abs((level := self.source.level()) - self.source.rest) <= self._near_zero:
                raise Glitch(f"It still reports {level:g} {self.source.level_units}.")

    @property
    def _near_zero(self) -> float:
        return max(self._reach / RAMP_STEPS, self.source.resolution / 2)


class KnobGuard(Guard):
    """For a level that stays put while the device is recorded. It moves at `speed` units a second at most."""

    _remedy = "Keep it further from them."

    def __init__(self, source: Source, limits: Sequence[float], safe: float, speed: float, name: str) -> None:
        low, high = limits
        super().__init__(source, high - low, f"knob {name}")
        self._limit_name, self._low, self._high = f"the limits of the knob {name}", low, high
        self._speed, source.rest = speed, safe
        if low < source.span[0] or high > source.span[1]:
            raise InstrumentError(
                f"The knob {name} gives only {source.span[0]:g} to {source.span[1]:g}. Narrow its limits."
            )
        if not self._is_within(nearest := self._round(safe), 1e-8) or abs(nearest - safe) > self._near_zero:
            raise InstrumentError(
                f"The knob {name} moves in steps of {source.resolution:g}, and so cannot reach {safe:g} "
                "within its limits. Make `safe` a multiple of that."
            )

    def turn_to(self, level: float) -> None:
        """Ramp there from the last level that was set, in steps of at most a fiftieth of the limits' span."""
        self.check(level)
        if self._level is None:
            self.switch_on()
        start = self._level or 0.0
        steps = math.ceil(RAMP_STEPS * abs(level - start) / self._reach)
        for each in np.linspace(start, level, steps + 1)[1:].tolist():
            self.source.halt.sleep(abs(level - start) / steps / self._speed)
            real = self.set_level(each)
        if steps and not abs(real - level) <= self._near_zero:
            raise InstrumentError(
                f"The {self.name} was turned to {level:g}, but reports {real:g}. Check its range."
            )
        self.check_on()

    def _ask_outputs(self) -> list[Output]:
        if self.source.level_units != self.source.input_units:
            return super()._ask_outputs()
        return [self._output_at(float(np.clip(self.source.level(), self._low, self._high)))]

    def _ramp_seconds(self, output: Output) -> float:
        if output.units != self.source.input_units:
            return super()._ramp_seconds(output)
        return min(output.peak, self._farthest) / self._speed


def output_went_off(name: str = "source") -> UnsafeError:
    """It ends the run, since someone may have switched the output off in order to touch the device."""
    return UnsafeError(
        f"The output of the {name} went off during the run, so the block in progress is discarded. "
        "Check its OUTPUT key and its interlock; --resume then continues the run."
    )
