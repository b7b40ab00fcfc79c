"""A rig's instruments together: what they will do, checked before anything is sent."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from physrc_drivers.bench.servers import Bench
from physrc_drivers.catalogue import DRIVERS
from physrc_drivers.instruments.direct_esn import DirectEsn
from physrc_drivers.interfaces import Digitiser, Halt, Instrument, Source
from physrc_drivers.safety import Guard, OutputMayBeOn
from physrc_drivers.scpi import ScpiInstrument
from physrc_drivers.settings import SIMULATED, is_placeholder
from physrc_drivers.simulated_esn import NetworkSettings, SimulatedNetwork

from physrc.acquisition.instrument_lock import claim_instrument
from physrc.acquisition.playback import ClockedPlayer, Player, SteppedPlayer, TimelessPlayer
from physrc.acquisition.rig import CUSTOM, ESN, Part, Rig
from physrc.acquisition.writer import StreamLayout
from physrc.core.errors import PhysrcError
from physrc.core.messages import tell

MAX_BLOCK_VALUES = 200_000_000
HIGH_IMPEDANCE = "digitiser.high_impedance"


class Station:
    """Making one sends nothing. It raises whatever is wrong with the rig as a whole."""

    def __init__(self, rig: Rig, source: Source | None = None, digitiser: Digitiser | None = None) -> None:
        self.rig, self.halt = rig, Halt()
        self.identities: dict[str, str] = {}
        # Set to end the waits between attempts at a shutdown. It shortens no attempt.
        self.give_up = threading.Event()
        try:
            self.source: Source = _instrument(rig.source, source, Source)
            self.digitiser = self._digitiser(digitiser)
            for instrument in self.instruments.values():
                instrument.halt, instrument.limits = self.halt, rig.limits
            self.guard = Guard(self.source, rig.stimulus.reach)
            self.player = self._player()
            self.layout = self._layout()
        except PhysrcError as error:
            raise PhysrcError(f"{rig.name}: {error}") from None

    @property
    def instruments(self) -> dict[str, Instrument]:
        reads_itself = isinstance(self.source, Digitiser) and self.digitiser is self.source
        return {"source": self.source, **({} if reads_itself else {"digitiser": self.digitiser})}

    def check_addresses(self) -> None:
        for part in self.rig.parts:
            if is_placeholder(part.address or ""):
                raise PhysrcError(
                    f"{self.rig.name}: {part.role}.address is still the placeholder {part.address!r}. "
                    "Put your instrument's VISA address there."
                )

    @contextmanager
    def in_use(self, session: int) -> Iterator[None]:
        """However the block ends, the source is left off and the connections are closed."""
        with ExitStack() as stack:
            self._start_simulation(stack, session)
            for part in self.rig.parts:
                if part.address not in (None, SIMULATED):
                    stack.callback(claim_instrument(str(part.address)).release)
            for instrument in self.instruments.values():
                stack.callback(_close, instrument)
            try:
                yield
            except OutputMayBeOn:
                raise
            except BaseException:
                self.make_safe(after_error=True)
                raise
            self.make_safe()

    def set_up(self) -> None:
        """Connect anew and prepare both instruments. The output is looked at before anything resets it."""
        self.identities["source"] = self.source.open()
        if self.make_safe():
            tell("The source was on. It has been ramped down and switched off.")
        if "digitiser" in self.instruments:
            self.identities["digitiser"] = self.digitiser.open()
        for instrument in self.instruments.values():
            instrument.prepare(self.rig.stimulus.reach)
        self.player.restart()

    def make_safe(self, *, after_error: bool = False) -> bool:
        """Shut the source down, with as many retries as a block gets. Returns whether it was on.

        An address that never answered as the rig's source is told nothing.
        """
        failures = 0
        while self.knows_source:
            try:
                was_on = self.guard.shut_down(after_error=after_error or failures > 0)
            except OutputMayBeOn as error:
                failures += 1
                if failures > self.rig.goal.retries:
                    raise
                if failures == 1:
                    self.give_up.clear()
                    tell(f"{error} physrc keeps trying; Ctrl-C gives up.")
                if self.give_up.wait(retry_wait(failures)):
                    raise
            else:
                if failures:
                    tell(f"The output is now confirmed {self.safe_state}.")
                return was_on
        return False

    @property
    def knows_source(self) -> bool:
        return "source" in self.identities

    @property
    def safe_state(self) -> str:
        return "off" if self.source.has_switch else "at zero"

    def _start_simulation(self, stack: ExitStack, session: int) -> None:
        if isinstance(self.source, DirectEsn):
            self.source.network.restart_noise(session)
        if self.rig.bench is not None:
            drive = getattr(self.rig.parts[-1].settings, "drive", None)
            names = [part.driver for part in self.rig.parts]
            bench = stack.enter_context(Bench(names, self.rig.bench, drive_channel=drive))
            bench.device.restart_noise(session)
            for name, instrument in zip(names, self.instruments.values(), strict=True):
                assert isinstance(instrument, ScpiInstrument)
                link = instrument.link
                link.connection = link.connection.model_copy(update={"address": bench.addresses[name]})

    def _digitiser(self, given: Digitiser | None) -> Digitiser:
        if self.rig.digitiser is not None and not self.source.timeless:
            return _instrument(self.rig.digitiser, given, Digitiser)
        if self.rig.digitiser is not None:
            raise PhysrcError(
                "[digitiser] has no use with this source, which gives its own nodes. Remove it."
            )
        if given is not None or not isinstance(self.source, Digitiser):
            raise PhysrcError("digitiser.driver is missing. Add a [digitiser] table.")
        return self.source

    def _player(self) -> Player:
        source, digitiser, stimulus = self.source, self.digitiser, self.rig.stimulus
        limit, most = self.rig.limits.of(source.input_units)
        low, high = stimulus.extremes
        if not stimulus.reach <= most:
            raise PhysrcError(
                f"stimulus.range makes a drive from {low:g} to {high:g} {source.input_units}, beyond "
                f"limits.{limit} = {most:g} {source.input_units}. Narrow the range."
            )
        source.check(low, high, stimulus.level_rate)
        if source.timeless:
            return TimelessPlayer(self.guard, digitiser, stimulus)
        if not digitiser.memory:
            paced = self.rig.bench is None or self.rig.bench.pace > 0
            return SteppedPlayer(self.guard, digitiser, stimulus, paced=paced)
        if not source.memory or (isinstance(source, Digitiser) and source is not digitiser):
            raise PhysrcError(
                "digitiser.driver: a scope needs a source with an exact clock of its own. "
                "Use a generator, or read the nodes with a scanner."
            )
        return ClockedPlayer(self.guard, digitiser, stimulus)

    def _layout(self) -> StreamLayout:
        stimulus = self.rig.stimulus
        slots, channels = len(stimulus.weights), list(self.digitiser.nodes)
        nodes = (
            [f"{name}_{slot + 1}" for name in channels for slot in range(slots)] if slots > 1 else channels
        )
        if not nodes:
            raise PhysrcError("The digitiser has no nodes. Give it at least one reading.")
        if self.player.block * len(nodes) * stimulus.repeats > MAX_BLOCK_VALUES:
            raise PhysrcError(f"stimulus.block would hold over {MAX_BLOCK_VALUES:,} values. Make it shorter.")
        kept = stimulus.model_dump(include={"law", "levels", "range", "rate", "offset", "settle"})
        experiment = {f"stimulus.{key}": value for key, value in kept.items()}
        experiment["stimulus.mask"] = stimulus.weights.round(12).tolist()
        experiment["source.load"] = getattr(self.rig.source.settings, "load", None)
        experiment[HIGH_IMPEDANCE] = getattr(self.rig.parts[-1].settings, "high_impedance", None)
        network = self.rig.bench or self.rig.source.settings
        is_simulated = isinstance(network, NetworkSettings)
        experiment["the simulated network"] = is_simulated and network.model_dump(
            include=set(NetworkSettings.model_fields)
        )
        return StreamLayout(
            nodes, stimulus.repeats, slots, self.digitiser.units, self.source.input_units, experiment
        )


def retry_wait(failures: int) -> float:
    """The seconds to wait after so many failures in a row."""
    return min(0.05 * 4 ** min(failures - 1, 9), 60)


def _instrument(part: Part, given: Instrument | None, interface: type) -> Any:
    if (part.driver == CUSTOM) != isinstance(given, interface) or (
        part.driver != CUSTOM and given is not None
    ):
        raise PhysrcError(
            f'{part.role}.driver = "{CUSTOM}" and a {interface.__name__} passed as {part.role}= to '
            "physrc.acquire go together. Give both, or neither."
        )
    settings: Any = part.settings
    if given is not None:
        return given
    return DirectEsn(SimulatedNetwork(settings)) if part.driver == ESN else DRIVERS[part.driver](settings)


def _close(instrument: Instrument) -> None:
    with suppress(PhysrcError):
        instrument.close()
