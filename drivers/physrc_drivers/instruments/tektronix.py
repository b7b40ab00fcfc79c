"""Tektronix MSO, DPO and MDO oscilloscopes."""

from physrc_drivers.instruments.scopes import MARGIN, Record, Scope, enough
from physrc_drivers.links import Command
from physrc_drivers.scpi import number

RECORD_LENGTHS = (1_000, 10_000, 100_000, 1_000_000, 5_000_000, 10_000_000)
ERROR_BITS = 0b111100
RAILS = (-0x7F00, 0x7F00)
FIELDS = ("NR_PT", "XINCR", "XZERO", "PT_OFF", "YMULT", "YOFF", "YZERO")


class Tektronix(Scope):
    name = "Tektronix scope"
    identities = r"TEKTRONIX,(MSO|DPO|MDO)"

    def errors(self, *commands: Command, patience: float = 0) -> list[str]:
        """Here events can be read only after *ESR? has released them."""
        status = int(self.ask_number(*commands, "*ESR?"))
        events = self.link.ask("ALLEV?") if status else ""
        return [events] if status & ERROR_BITS else []

    def _greet(self) -> None:
        self.errors("HEADER OFF", "*CLS")

    def _set_up(self) -> None:
        source = "AUX" if self.settings.trigger == "ext" else f"CH{self.settings.trigger}"
        self.send(
            *(f"SEL:CH{channel} ON" for channel in self.shown),
            *(f"ACQ:MOD {'HIR' if self.settings.high_resolution else 'SAM'}", "ACQ:STOPA SEQ"),
            *("TRIG:A:MODE NORM", "TRIG:A:TYP EDG", f"TRIG:A:EDGE:SOU {source}", "TRIG:A:EDGE:SLO RIS"),
            f"TRIG:A:LEV:{source} {number(self.settings.trigger_level)}",
        )

    def _set_range(self, channel: int, height: float, centre: float) -> None:
        name = f"CH{channel}"
        self.send(f"{name}:SCA {number(height / 8)}", f"{name}:POS 0", f"{name}:OFFS {number(centre)}")

    def _set_timebase(self, window: float, sample_rate: float) -> float:
        shown = self._fit_scale("HOR:SCA", window, 10)
        length = enough(RECORD_LENGTHS, shown * sample_rate)
        self.send(f"HOR:RECO {length}", "HOR:DEL:MOD OFF", f"HOR:POS {100 * MARGIN:g}")
        return shown

    def _start_single(self) -> None:
        self.send("ACQ:STATE ON")

    def _is_ready(self) -> bool:
        # While ARMED it is still filling the time before the trigger, and would miss one.
        return self.link.ask("TRIG:STATE?").startswith("REA")

    def _has_captured(self) -> bool:
        return self.link.ask("TRIG:STATE?").startswith("SAV")

    def _read(self, channel: int) -> Record:
        length = self._points(self.ask_number("HOR:RECO?"))
        self.send(f"DAT:SOU CH{channel}", "DAT:ENC RIB", "DAT:WID 2", "DAT:STAR 1", f"DAT:STOP {length}")
        points, dx, x0, x_zero, dy, y_zero, y0 = (self.ask_number(f"WFMO:{field}?") for field in FIELDS)
        codes = self.ask_array("CURV?", dtype=">i2", count=self._points(points))
        return Record(codes, y_zero, dy, y0, x0 - x_zero * dx, dx, RAILS)
