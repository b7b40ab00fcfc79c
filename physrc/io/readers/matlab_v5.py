"""The variables of a MATLAB v5 to v7 file, each checked before scipy reads it.

scipy trusts the tags: a wrong type crashes the interpreter, and a wrong shape allocates whatever it claims.
The layout is that of MathWorks' MAT-File Format.
"""

import io
import math
import struct
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from scipy.io import loadmat

from physrc.core.errors import PhysrcError
from physrc.io.readers._contents import truncated

HEADER_BYTES, TAG_BYTES = 128, 8
# Types of element.
MATRIX, COMPRESSED = 14, 15
PLAIN_TYPES = {1, 2, 3, 4, 5, 6, 7, 9, 12, 13, 16, 17, 18}
# Classes of array, and the flag that adds an imaginary part.
CELL, STRUCT, OBJECT, SPARSE, FUNCTION, OPAQUE = 1, 2, 3, 5, 16, 17
COMPLEX = 0x800


def variables(path: Path) -> Iterator[tuple[str, Any]]:
    try:
        for alone in _checked(path):
            yield from loadmat(io.BytesIO(alone)).items()
    except (struct.error, zlib.error, ValueError) as error:
        raise PhysrcError(f"it is truncated or corrupt ({error}). Copy or save it again.") from error


def _checked(path: Path) -> Iterator[bytes]:
    """Each variable as an uncompressed file of its own."""
    size = path.stat().st_size
    with path.open("rb") as stream:
        header = stream.read(HEADER_BYTES)
        order = "<" if header.endswith(b"IM") else ">"
        while tag := stream.read(TAG_BYTES):
            kind, length = struct.unpack(f"{order}II", tag)
            if length > size - stream.tell():
                raise truncated("a variable", length, size - stream.tell())
            if kind == COMPRESSED:
                alone = header + zlib.decompress(stream.read(length))
            else:
                alone = header + tag + stream.read(length)
            _check_matrix(memoryview(alone)[HEADER_BYTES + TAG_BYTES :], order)
            yield alone


def _check_matrix(body: memoryview, order: str) -> None:
    if not body:
        return
    (_, flags), (_, shape), _, *parts = _elements(body, order)
    flag, _ = struct.unpack(f"{order}II", flags)
    array_class = flag & 0xFF
    if array_class in (CELL, STRUCT, OBJECT, FUNCTION, OPAQUE):
        matrices = [part for kind, part in parts if kind == MATRIX]
        for matrix in matrices:
            _check_matrix(matrix, order)
        count = 0 if array_class == OPAQUE else math.prod(struct.unpack(f"{order}{len(shape) // 4}I", shape))
        sound = count <= len(body)
    else:
        expected = (3 if array_class == SPARSE else 1) + bool(flag & COMPLEX)
        sound = len(parts) == expected and all(kind in PLAIN_TYPES for kind, _ in parts) and len(shape) >= 8
    if not sound:
        raise PhysrcError(
            "it is corrupt: a variable does not hold what its header claims. Copy or save it again."
        )


def _elements(body: memoryview, order: str) -> Iterator[tuple[int, memoryview]]:
    while body:
        kind, length = struct.unpack_from(f"{order}II", body)
        if kind >> 16:  # Up to four bytes are packed into the tag itself.
            yield kind & 0xFFFF, body[4 : 4 + (kind >> 16)]
            length = 0
        elif length > len(body) - TAG_BYTES:
            raise truncated("a variable", length, len(body) - TAG_BYTES)
        else:
            yield kind, body[TAG_BYTES : TAG_BYTES + length]
        body = body[TAG_BYTES + length + -length % TAG_BYTES :]
