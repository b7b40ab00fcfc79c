"""Keysight InfiniiVision oscilloscopes."""

from physrc_drivers.instruments.scopes import MARGIN, Capture, Scope, ScopeSettings, round_numbers
from physrc_drivers.scpi import number

RUNNING = 8
WORD_FORMAT = 1
# Both sets of clip codes that are reported for left-shifted words.
RAILS = (0x0100, 0xFF00)
# High resolution averages only the measurement record, which has this many points, and not the raw one.
MEASUREMENT_POINTS = 62_500
# The scope keeps few digits of a time range, and may round it down.
SPARE_TIME = 1.02


class KeysightInfiniiVision(Scope):
    """The driver `keysight_infiniivision`."""

    name = "Keysight InfiniiVision"
    identities = r"(KEYSIGHT|AGILENT) TECHNOLOGIES,(DSO|MSO|EDU)-?X? ?\d{4}[A-Z]"
    # A DSO-X 2000 is silent for about 10 s after each new socket connection.
    slow_greeting = 2

    def __init__(self, settings: ScopeSettings) -> None:
        super().__init__(settings)
        if settings.high_resolution:
            self.memory = int(MEASUREMENT_POINTS * (1 - 2 * MARGIN) / SPARE_TIME / settings.samples) or 1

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
        )

    def _set_range(self, channel: int, height: float, centre: float) -> None:
        self.send(f":CHAN{channel}:RANG {number(height)}", f":CHAN{channel}:OFFS {number(centre)}")

    def _set_timebase(self, window: float, sample_rate: float) -> float:
        self.send(f":TIM:RANG {SPARE_TIME * window:.3g}")
        if (shown := self.ask_number(":TIM:RANG?")) < window:
            raise self._too_long(window)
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

    def _read(self, channel: int) -> Capture:
        mode, wanted = ("NORM", "MAX") if self.settings.high_resolution else ("RAW", self._wanted)
        self.send(
            *(f":WAV:SOUR CHAN{channel}", ":WAV:FORM WORD", ":WAV:UNS 1", ":WAV:BYT MSBF"),
            *(f":WAV:POIN:MODE {mode}", f":WAV:POIN {wanted}"),
        )
        form, _, points, _, dx, x0, x_zero, dy, y0, y_zero = self.ask_numbers(":WAV:PRE?", count=10).tolist()
        if form != WORD_FORMAT:
            raise self.link.glitch("would send its data in another format")
        codes = self.ask_array(":WAV:DATA?", dtype=">u2", count=self._points(points))
        return Capture(codes, y_zero, dy, y0, x0 - x_zero * dx, dx, RAILS, missing_code=0)
