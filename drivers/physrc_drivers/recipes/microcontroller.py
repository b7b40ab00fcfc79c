"""A board on a serial port, through pySerial. docs/recipes.md has the lines that its firmware answers."""

import itertools
import time
from collections.abc import Sequence
from typing import Any

import numpy as np

from physrc.core.errors import check_number, require
from physrc_drivers.adapters import CustomDigitiser, CustomSource

# Many boards restart when their port is opened, and hear nothing meanwhile.
START_SECONDS = 5


class _Board:
    """Each reply repeats its question's number, so a late one is never taken for a later answer."""

    def __init__(self, port: str, baud_rate: int, timeout: float) -> None:
        serial = require("serial", "A serial board", "pyserial")
        self._lost, self._timeout, self._numbers = serial.SerialException, timeout, itertools.count(1)
        self._port: Any = serial.serial_for_url(
            port, baud_rate, timeout=timeout, write_timeout=timeout, do_not_open=True
        )
        self._port.exclusive = True

    def ask(self, question: str) -> list[int]:
        try:
            if not self._port.is_open:
                self._open()
            return self._exchange(question)
        except self._lost:
            self._port.close()
            raise

    def _open(self) -> None:
        self._port.open()
        deadline = time.monotonic() + START_SECONDS
        while True:
            try:
                self._exchange("L")
            except TimeoutError:
                if time.monotonic() > deadline:
                    raise
            else:
                return

    def _exchange(self, question: str) -> list[int]:
        number = str(next(self._numbers) % 30_000).encode()
        self._port.write(number + f" {question}\n".encode())
        deadline = time.monotonic() + self._timeout
        while time.monotonic() < deadline and (line := self._port.readline()).endswith(b"\n"):
            if (words := line.split())[:1] == [number]:
                return [int(word) for word in words[1:]]
        raise TimeoutError(f"no answer to {question!r}")


def serial_board(
    port: str,
    *,
    nodes: Sequence[str],
    dac_volts: float,
    dac_bits: int,
    adc_volts: float,
    adc_bits: int,
    baud_rate: int = 115_200,
    timeout: float = 1.0,
) -> tuple[CustomSource, CustomDigitiser]:
    """A microcontroller whose DAC drives the device, and whose ADC reads the nodes.

    Parameters
    ----------
    port : str
        Such as "COM3" or "/dev/ttyACM0", or one of pySerial's URLs. It is opened when the run starts.
    nodes : sequence of str
        A name for each count in the board's reading.
    dac_volts, adc_volts : float
        The volts at each converter's highest count. The lowest is 0 V.
    dac_bits, adc_bits : int
        Their resolutions.
    baud_rate : int
        As in the firmware.
    timeout : float
        Seconds to wait for a reply.

    Returns
    -------
    source : CustomSource
    digitiser : CustomDigitiser

    Examples
    --------
    >>> serial_board("loop://", nodes=["a"], dac_volts=2.55, dac_bits=8, adc_volts=5, adc_bits=10)[0].span
    (0, 2.55)
    """
    for name, bits, volts in (("dac", dac_bits, dac_volts), ("adc", adc_bits, adc_volts)):
        check_number(f"{name}_bits", bits, 1, 32, whole=True)
        check_number(f"{name}_volts", volts, 1e-9)
    board = _Board(port, baud_rate, timeout)
    dac_step, adc_step = dac_volts / (2**dac_bits - 1), adc_volts / (2**adc_bits - 1)
    # The board's link mends itself at the next question.
    shared: dict[str, Any] = {"reconnect": lambda: None, "identity": f"serial board at {port}"}
    source = CustomSource(
        lambda: dac_step * board.ask("L")[0],
        set_level=lambda level: board.ask(f"S {round(level / dac_step)}"),
        resolution=dac_step,
        span=(0, dac_volts),
        **shared,
    )

    def read() -> np.ndarray:
        counts = np.array(board.ask("R"))
        digitiser.clipped = counts >= 2**adc_bits - 1
        return adc_step * counts

    digitiser = CustomDigitiser(read, nodes=nodes, **shared)
    return source, digitiser
