"""One channel of a Keithley 2600 source meter, through QCoDeS."""

import math
from typing import Any

from physrc.core.errors import check_choice
from physrc_drivers.adapters import CustomDigitiser, CustomSource
from physrc_drivers.interfaces import InstrumentError, Output
from physrc_drivers.recipes.qcodes_link import QcodesLink


class _Meter(CustomSource):
    """QCoDeS's `volt()` measures, and so would add noise to the stored drive. Levels are only written."""

    def __init__(self, link: QcodesLink, channel: str, nplc: float) -> None:
        super().__init__(
            output=lambda *on: self.smu.output(*on),
            set_level=lambda level: self.smu.volt(level),
            reconnect=link.close,
            identity=f"Keithley 2600 {channel}",
        )
        self._link, self._smu_name, self._nplc = link, channel, nplc

    @property
    def smu(self) -> Any:
        return getattr(self._link.instrument, self._smu_name)

    def open(self) -> str:
        super().open()
        with self._exchange():
            return ",".join(map(str, [*self._link.instrument.IDN().values(), self._smu_name]))

    def close(self) -> None:
        super().close()
        self._link.close()

    def check(self, low: float, high: float, rate: float) -> None:
        if math.isinf(self.limits.current):
            raise InstrumentError("limits.current is missing. Add it: it becomes the 2600's compliance.")

    def protection(self) -> str:
        return f"The instrument's compliance is set to {self.limits.current:g} A, and read back."

    def prepare(self, reach: float) -> None:
        with self._exchange():
            self.smu.mode("voltage")
            # A fixed range, since a change of range puts a spike on the device.
            ranges = self.smu.sourcerange_v.vals.valid_values
            self.smu.sourcerange_v(min((each for each in ranges if each >= reach), default=max(ranges)))
            self.smu.limiti(self.limits.current)
            self.smu.nplc(self._nplc)
            found = self.smu.limiti()
        if found > 1.001 * self.limits.current:
            raise InstrumentError(f"The 2600 keeps a compliance of {found:g} A, above limits.current.")

    def live_outputs(self) -> list[Output]:
        with self._exchange():
            level = self.smu.volt()
        return [Output(abs(level), "V", lambda share: self.set_level(share * level))]

    def at_limit(self) -> bool:
        status = self.smu.curr.measurement_status
        return status is not None and status.name != "NORMAL"


def keithley_2600(
    address: str, channel: str = "smua", *, nplc: float = 1.0, library: str = "@py"
) -> tuple[CustomSource, CustomDigitiser]:
    """A channel that sources a voltage and measures the current, with `limits.current` as its compliance.

    Parameters
    ----------
    address : str
        Its VISA address. It is connected to when the run starts.
    channel : {"smua", "smub"}
        Which of its channels.
    nplc : float
        The power-line cycles that each reading takes.
    library : str
        The VISA library, as in a rig file.

    Returns
    -------
    source : CustomSource
    digitiser : CustomDigitiser

    Examples
    --------
    >>> keithley_2600("GPIB::<n>::INSTR")[1].nodes
    ['current']
    """
    check_choice("channel", channel, ("smua", "smub"))
    link = QcodesLink("Keithley", "Keithley2600", address, library)
    meter = _Meter(link, channel, nplc)
    readings = {"current": lambda: meter.smu.curr()}
    # The source's new connection is the digitiser's too.
    return meter, CustomDigitiser(readings, reconnect=lambda: None, units="A", identity=meter.identity)
