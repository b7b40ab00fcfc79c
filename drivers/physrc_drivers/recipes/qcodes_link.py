"""A QCoDeS instrument that is connected at its first use, and anew after an error."""

import uuid
from contextlib import suppress
from typing import Any

from physrc.core.errors import require


class QcodesLink:
    """`driver` is a class in QCoDeS's package for that `maker`."""

    def __init__(self, maker: str, driver: str, address: str, library: str) -> None:
        self._driver = getattr(require(f"qcodes.instrument_drivers.{maker}", f"The {driver}"), driver)
        self._address, self._library = address, library
        self._instrument: Any = None

    @property
    def instrument(self) -> Any:
        if self._instrument is None:
            name = f"physrc_{uuid.uuid4().hex[:8]}"
            # pyvisa-py cannot clear a raw socket, and a new one holds no old replies.
            clear = not self._address.upper().endswith("SOCKET")
            # QCoDeS greets on standard output, where --json writes.
            quiet = type(self._driver.__name__, (self._driver,), {"connect_message": lambda *_: None})
            self._instrument = quiet(name, self._address, visalib=self._library, device_clear=clear)
        return self._instrument

    def close(self) -> None:
        instrument, self._instrument = self._instrument, None
        if instrument is not None:
            with suppress(Exception):
                instrument.close()
