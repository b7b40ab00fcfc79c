"""The loop of a run: play, store, and after a glitch make safe and start again."""

import itertools
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor

from physrc.acquisition.stations import Station
from physrc.acquisition.storage import Block, StreamWriter
from physrc.core.errors import PhysrcError
from physrc.core.messages import tell
from physrc_drivers.interfaces import Glitch, Halted
from physrc_drivers.safety import shut_down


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

    # Every attempt at a block, in every session, has a number of its own, and so input of its own.
    session = len(writer.sessions)
    numbers = itertools.count(session << 32)
    steps, failures, is_ready = writer.steps, 0, False
    writing: Future[None] | None = None
    # The disk has its own thread, so that a slow write does not hold a level too long.
    with ThreadPoolExecutor(1) as disk:
        try:
            with station.connected(session):
                while steps < target:
                    station.halt.sleep(0)
                    try:
                        if not is_ready:
                            station.set_up()
                            is_ready = True
                        block = station.player.record(
                            min(station.player.block, target - steps), next(numbers)
                        )
                    except Glitch as glitch:
                        is_ready, failures = False, failures + 1
                        _recover(station, glitch, failures, retries)
                        continue
                    if writing is None:
                        writer.begin(rig=station.rig.text, instruments=station.identities, target=target)
                    else:
                        writing.result()
                    writing = disk.submit(store, block)
                    steps, failures = steps + len(block.input), 0
        except Halted:
            pass
    if writing is not None:
        writing.result()


def _recover(station: Station, glitch: Glitch, failures: int, retries: int) -> None:
    shut_down(station.source)
    if failures > retries:
        tries = f"That was attempt {failures} in a row. " if retries else ""
        raise PhysrcError(f"{glitch}\n{tries}The output is off; --resume continues the run.") from glitch
    tell(f"{glitch} The block is discarded, and the run goes on in a new segment.")
    station.halt.sleep(min(0.05 * 4 ** min(failures - 1, 9), 60))
