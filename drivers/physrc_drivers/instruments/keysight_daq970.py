"""Keysight DAQ970A and 34970A scanners: one scan of DC voltages for each level."""

from typing import Annotated

import numpy as np
from pydantic import AfterValidator, Field

from physrc_drivers.interfaces import Digitiser, InstrumentError
from physrc_drivers.scpi import ScpiInstrument, number
from physrc_drivers.settings import Connection, FlowControl, distinct


class ScannerSettings(Connection):
    channels: Annotated[list[Annotated[int, Field(ge=101, le=399)]], AfterValidator(distinct)]
    range: float = Field(default=10.0, gt=0, le=300)
    nplc: float = Field(default=1.0, ge=0.001, le=200)
    high_impedance: bool = True
    # As a 34970A leaves the factory.
    flow_control: FlowControl = "xon_xoff"


class KeysightDaq970(ScpiInstrument, Digitiser):
    """The driver `keysight_daq970a`. It reads its channels one after another."""

    Settings = ScannerSettings
    name = "Keysight DAQ970A"
    identities = r"(Keysight Technologies|Agilent Technologies|HEWLETT-PACKARD),(DAQ97[03]A|3497[02]A),"

    def __init__(self, settings: ScannerSettings) -> None:
        super().__init__(settings)
        self.settings = settings
        # The instrument scans in ascending order, whatever order it is given.
        self.channels = sorted(settings.channels)
        self.nodes = list(map(str, self.channels))

    def prepare(self, reach: float) -> None:
        names = ",".join(self.nodes)
        impedance = "VOLT:IMP:AUTO" if self.model.startswith("DAQ") else "INP:IMP:AUTO"
        self.send(
            *("ABOR", "*RST", f"CONF:VOLT:DC {number(self.settings.range)},(@{names})"),
            # CONF has just chosen an input of 10 MΩ, which would load the nodes.
            f"{impedance} {'ON' if self.settings.high_impedance else 'OFF'},(@{names})",
            *(f"VOLT:DC:NPLC {number(self.settings.nplc)},(@{names})", f"ROUT:SCAN (@{names})"),
            *("FORM:READ:CHAN ON", "TRIG:SOUR BUS", "TRIG:COUN INF"),
        )
        if not (scan := self.link.ask("ROUT:SCAN?")).endswith(f"(@{names})"):
            raise InstrumentError(f"The {self.name} would scan {scan[:80]}. Check digitiser.channels.")
        self.send("INIT")

    def sample(self) -> np.ndarray:
        count = len(self.channels)
        self.send("*TRG")
        self.wait_until(
            self._has_scanned, count * (0.05 * self.settings.nplc + 0.02), "did not finish a scan"
        )
        values, channels = self.ask_numbers(f"DATA:REM? {count}", count=2 * count).reshape(-1, 2).T
        if channels.tolist() != self.channels:
            raise self.link.glitch("sent the readings of other channels")
        return values

    def close(self) -> None:
        try:
            self.errors("ABOR")
        finally:
            super().close()

    def _has_scanned(self) -> bool:
        """Memory is emptied after every scan. Anything more in it belongs to another level."""
        stored = self.ask_number("DATA:POIN?")
        if stored > len(self.channels):
            raise self.link.glitch(
                f"holds {stored:.0f} readings after one scan of {len(self.channels)} channels"
            )
        return stored == len(self.channels)
