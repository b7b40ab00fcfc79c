"""How long a classic netCDF file must be. The netCDF library gives zeros for whatever is missing.

The layout is that of the File Format Specifications in the netCDF user's guide.
"""

import math
from pathlib import Path
from typing import IO

from physrc.core.errors import PhysrcError
from physrc.io.readers._contents import truncated

# The bytes that each version gives to a count and to an offset.
WIDTHS = {b"CDF\x01": (4, 4), b"CDF\x02": (4, 8), b"CDF\x05": (8, 8)}
TYPE_BYTES = dict(enumerate((1, 1, 2, 4, 4, 8, 1, 2, 4, 8, 8), 1))
TAG_BYTES = 4


def check_complete(path: Path) -> None:
    """Refuse a classic netCDF file that holds less than its header claims. Any other file passes."""
    size = path.stat().st_size
    with path.open("rb") as stream:
        if (widths := WIDTHS.get(stream.read(4))) is None:
            return
        try:
            needed = _Header(stream, size, *widths).end_of_data()
        except (EOFError, LookupError):
            raise PhysrcError("its header is truncated or corrupt. Copy or save it again.") from None
    if needed > size:
        raise truncated("its data", min(needed, 2**64), size)


class _Header:
    def __init__(self, stream: IO[bytes], size: int, count_bytes: int, offset_bytes: int) -> None:
        self.stream, self.size, self.count_bytes, self.offset_bytes = stream, size, count_bytes, offset_bytes

    def end_of_data(self) -> int:
        records = self._count()
        lengths = [self._dimension() for _ in self._list()]
        self._skip_attributes()
        variables = [self._variable(lengths) for _ in self._list()]
        per_record = [size for _, size, grows in variables if grows]
        stride = sum(map(_padded, per_record) if len(per_record) > 1 else per_record)
        ends = (start + size + grows * (records - 1) * stride for start, size, grows in variables)
        return max(ends, default=0)

    def _dimension(self) -> int:
        self._skip(self._count())
        return self._count()

    def _variable(self, lengths: list[int]) -> tuple[int, int, bool]:
        """Its start, its bytes in one record or in all, and whether it lies along the unlimited dimension."""
        self._skip(self._count())
        shape = [lengths[self._count()] for _ in range(self._count())]
        self._skip_attributes()
        size = TYPE_BYTES[self._number(TAG_BYTES)] * math.prod(filter(None, shape))
        self._skip(self.count_bytes)
        return self._number(self.offset_bytes), size, shape[:1] == [0]

    def _skip_attributes(self) -> None:
        for _ in self._list():
            self._skip(self._count())
            self._skip(TYPE_BYTES[self._number(TAG_BYTES)] * self._count())

    def _list(self) -> range:
        self._skip(TAG_BYTES)
        count = self._count()
        if count > self.size:
            raise EOFError
        return range(count)

    def _count(self) -> int:
        return self._number(self.count_bytes)

    def _number(self, width: int) -> int:
        if len(raw := self.stream.read(width)) < width:
            raise EOFError
        return int.from_bytes(raw, "big")

    def _skip(self, length: int) -> None:
        if length > self.size:
            raise EOFError
        self.stream.seek(_padded(length), 1)


def _padded(length: int) -> int:
    return length + -length % 4
