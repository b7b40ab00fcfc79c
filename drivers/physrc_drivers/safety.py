"""Leaving the device safe, whatever went wrong before."""

import time

from physrc_drivers.interfaces import InstrumentError, Source

ATTEMPTS = 5
RAMP_ATTEMPTS = 3


class OutputMayBeOn(InstrumentError):
    """A source could not be confirmed off."""


def shut_down(source: Source) -> bool:
    """Ramp a source to zero, switch it off and read that back. Returns whether it was on.

    Each new attempt has a new connection. If the ramp itself keeps failing, the output goes off anyway.
    """
    was_on, ramps, cause = False, 0, ""
    for attempt in range(ATTEMPTS):
        try:
            if attempt:
                time.sleep(0.2 * (attempt - 1))
                source.open()
            ramps += 1
            if ramps <= RAMP_ATTEMPTS:
                source.abort()
                if source.is_on():
                    was_on = True
                    source.ramp_down()
            source.switch(False)
            if not source.is_on():
                return was_on
            cause = "It still reports that it is on."
        except Exception as error:
            cause = str(error)
    raise OutputMayBeOn(f"THE OUTPUT MAY STILL BE ON: ramp it down and switch it off by hand. {cause}")
