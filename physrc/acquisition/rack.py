"""What outlasts one recording: the user's instruments, the knobs, the locks and the simulated bench."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import Any

from physrc_drivers.adapters import CustomPlay
from physrc_drivers.bench.servers import Bench
from physrc_drivers.catalogue import DRIVERS
from physrc_drivers.interfaces import Instrument
from physrc_drivers.scpi import ScpiInstrument
from physrc_drivers.settings import SIMULATED, Limits, is_placeholder

from physrc.acquisition.instrument_lock import claim_instrument, claim_module
from physrc.acquisition.knobs import Knob, Knobs
from physrc.acquisition.own_instruments import OwnInstruments, run_module
from physrc.acquisition.rig import CUSTOM, KnobPart, Rig
from physrc.core.errors import PhysrcError


class Rack:
    """Making one sends nothing itself, but runs the rig's module, if it names one."""

    def __init__(self, rig: Rig, own: OwnInstruments) -> None:
        self.rig, self._is_in_use = rig, False
        self.bench: Bench | None = None
        try:
            if rig.module is not None:
                if own.given:
                    raise PhysrcError(f"custom.module makes the instruments. Leave out {own.given[0]}=.")
                own = run_module(rig.module)
            if own.play is not None and not isinstance(own.play, CustomPlay):
                units = "V" if "voltage" in rig.limits.model_fields_set else ""
                own = replace(own, play=CustomPlay(own.play, input_units=units))
            self.own = own
            if not hasattr(own.knobs or {}, "items"):
                raise PhysrcError("knobs must be a dict of each knob by its name.")
            given = dict(own.knobs or {})
            declared = {name: _make_knob(part, given.pop(name, None)) for name, part in rig.knobs.items()}
            self.knobs = Knobs(declared | given, rig.goal.retries)
            if rig.bench is not None:
                make_bench(rig)
        except PhysrcError as error:
            raise PhysrcError(f"{rig.name}: {error}") from error.__cause__

    def check_addresses(self) -> None:
        for part in self.rig.all_parts:
            if is_placeholder(part.address or ""):
                raise PhysrcError(
                    f"{self.rig.name}: {part.role}.address is still the placeholder {part.address!r}. "
                    "Put your instrument's VISA address there."
                )

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """The outermost such block holds the instruments, and leaves every knob safe however it ends."""
        with ExitStack() as stack:
            if not self._is_in_use:
                self._is_in_use = True
                stack.callback(setattr, self, "_is_in_use", False)
                self._claim(stack)
                stack.enter_context(self.knobs.in_use())
            yield

    def point_at_bench(self, name: str, instrument: Instrument) -> None:
        assert self.bench is not None
        assert isinstance(instrument, ScpiInstrument)
        link = instrument.link
        link.connection = link.connection.model_copy(update={"address": self.bench.addresses[name]})

    def _claim(self, stack: ExitStack) -> None:
        if self.rig.module is not None:
            stack.callback(claim_module(self.rig.module).release)
        for part in self.rig.all_parts:
            if part.address not in (None, SIMULATED):
                stack.callback(claim_instrument(str(part.address)).release)
        if self.rig.bench is not None:
            self.bench = stack.enter_context(make_bench(self.rig))
            for name in self.rig.simulated_knobs:
                self.point_at_bench(name, self.knobs.knobs[name].source)


def make_bench(rig: Rig) -> Bench:
    """The simulated instruments that a rig names, not yet listening."""
    drive = getattr(rig.parts[-1].settings, "drive", None)
    return Bench(
        [part.driver for part in rig.parts], rig.bench, drive_channel=drive, knobs=rig.simulated_knobs
    )


def _make_knob(part: KnobPart, given: Any) -> Knob:
    if (part.driver == CUSTOM) == (given is None) or isinstance(given, Knob):
        raise PhysrcError(
            f'{part.role}.driver = "{CUSTOM}" goes with a plain function or a CustomSource of that name in '
            "knobs. A physrc.Knob needs no table."
        )
    if given is None:
        settings: Any = part.settings
        given = DRIVERS[part.driver](settings)
        low, high = part.knob.limits
        limits: dict[str, Any] = dict.fromkeys(["voltage", "current"], part.compliance)
        given.limits = Limits(**limits | {settings.quantity: max(-low, high)})
    return Knob(given, **part.knob.model_dump())
