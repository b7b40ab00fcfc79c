"""Keysight InfiniiVision oscilloscopes."""

from physrc_drivers.instruments.scopes import MARGIN, Record, Scope, round_numbers
from physrc_drivers.interfaces import InstrumentError
from physrc_drivers.scpi import number

RUNNING = 8
WORD_FORMAT = 1
# Both sets of clip codes that are reported for left-shifted words.
RAILS = (0x0100, 0xFF00)


class KeysightInfiniiVision(Scope):
    name = "Keysight InfiniiVision"
    identities = r"(KEYSIGHT|AGILENT) TECHNOLOGIES,(DSO|MSO|EDU)-?X? ?\d{4}[A-Z]"

    def _set_up(self) -> None:
        source = "EXT" if self.settings.trigger == "ext" else f"CHAN{self.settings.trigger}"
        self.send(
            *(f":CHAN{channel}:DISP ON" for channel in self.shown),
            *(
                ":TIM:MODE MAIN",
                ":TIM:REF CENT",
                f":ACQ:TYPE {'HRES' if self.settings.high_resolution else 'NORM'}",
            ),
            *(":TRIG:SWE NORM", ":TRIG:MODE EDGE", f":TRIG:EDGE:SOUR {source}", ":TRIG:EDGE:SLOP POS"),
            f":TRIG:EDGE:LEV {number(self.settings.trigger_level)}",
        )

    def _set_range(self, channel: int, height: float, centre: float) -> None:
        self.send(f":CHAN{channel}:RANG {number(height)}", f":CHAN{channel}:OFFS {number(centre)}")

    def _set_timebase(self, window: float, sample_rate: float) -> float:
        # The scope keeps few digits of a range, and may round it down.
        self.send(f":TIM:RANG {1.02 * window:.3g}")
        if (shown := self.ask_number(":TIM:RANG?")) < window:
            raise InstrumentError(f"The {self.name} cannot capture {window:.3g} s. Shorten stimulus.block.")
        self.send(f":TIM:POS {number((0.5 - MARGIN) * shown)}")
        self._wanted = int(next(round_numbers(max(1000, shown * sample_rate))))
        return shown

    def _start_single(self) -> None:
        self.link.ask(":STOP", "*OPC?")
        # Reading the armed flag clears it. One left from an earlier capture would fire the source too soon.
        self.link.ask(":AER?")
        self.send(":SING")

    def _is_ready(self) -> bool:
        return self.ask_number(":AER?") == 1

    def _has_captured(self) -> bool:
        return not int(self.ask_number(":OPER:COND?")) & RUNNING

    def _read(self, channel: int) -> Record:
        self.send(
            *(f":WAV:SOUR CHAN{channel}", ":WAV:FORM WORD", ":WAV:UNS 1", ":WAV:BYT MSBF"),
            *(":WAV:POIN:MODE RAW", f":WAV:POIN {self._wanted}"),
        )
        form, _, points, _, dx, x0, x_zero, dy, y0, y_zero = self.ask_numbers(":WAV:PRE?", count=10).tolist()
        if form != WORD_FORMAT:
            raise self.link.glitch("would send its data in another format")
        codes = self.ask_array(":WAV:DATA?", dtype=">u2", count=self._points(points))
        return Record(codes, y_zero, dy, y0, x0 - x_zero * dx, dx, RAILS, hole=0)
