"""The loop of a run: play, store, and after a glitch make safe and start again."""

import itertools
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress

from physrc_drivers.interfaces import Glitch, Halted
from physrc_drivers.safety import output_went_off

from physrc.acquisition.shutdown import retry_wait
from physrc.acquisition.station import Station
from physrc.acquisition.writer import Block, StreamWriter
from physrc.core.errors import PhysrcError
from physrc.core.messages import tell


def run_session(
    station: Station, writer: StreamWriter, *, target: int, retries: int, stored: Callable[[], None]
) -> None:
    """Record until the file holds `target` steps. `stored` is called once each block is on the disk."""

    def store(block: Block) -> None:
        try:
            writer.append(block)
        except BaseException:
            station.halt.set()
            raise
        stored()

    session = len(writer.sessions)
    writing: Future[None] | None = None
    # The disk has its own thread, so that a slow write does not hold a level too long.
    with ThreadPoolExecutor(1) as disk, station.in_use(session), suppress(Halted):
        for block in _record_blocks(station, writer.steps, target, session, retries):
            if writing is None:
                nodes = station.layout.nodes
                writer.begin(rig=station.rig.text, instruments=station.identities, target=target, nodes=nodes)
            else:
                writing.result()
            writing = disk.submit(store, block)
    if writing is not None:
        writing.result()
    if warning := station.player.describe_lateness():
        tell(warning)


def _record_blocks(station: Station, start: int, stop: int, session: int, retries: int) -> Iterator[Block]:
    # Every attempt at a block, in every session, has a number of its own, and so input of its own.
    numbers = itertools.count(session << 32)
    failures, is_ready = 0, False
    while start < stop:
        try:
            if not is_ready:
                station.set_up()
                is_ready = True
            station.halt.sleep(0)
            block = station.player.record(start, min(station.player.block, stop - start), next(numbers))
            station.rack.knobs.check_on()
        except Glitch as glitch:
            station.make_safe(after_error=True)
            for guard in station.guards:
                if guard.went_off:
                    raise output_went_off(guard.name) from glitch
            failures += 1
            if failures > retries:
                raise PhysrcError(f"{glitch}\n{_advise(station, failures)}") from glitch
            tell(f"{glitch} {'The block is discarded; a new segment begins' if is_ready else 'Retrying'}.")
            is_ready = False
            station.halt.sleep(retry_wait(failures))
        else:
            yield block
            start, failures = start + len(block.input), 0


def _advise(station: Station, failures: int) -> str:
    if not station.knows_source:
        return "physrc could not look at its output. Check that it is on, its cable, and source.address."
    attempts = f"That was attempt {failures} in a row. " if failures > 1 else ""
    remedy = "Check the instrument; --resume then continues the run."
    return f"{attempts}The output is {station.safe_state}. {remedy}"
