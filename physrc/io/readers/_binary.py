"""Reading a binary file whose header cannot be trusted."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from physrc.core.errors import PhysrcError
from physrc.core.messages import tell
from physrc.io.readers._contents import truncated

# Each field's name, with its offset in bytes and its NumPy type.
Layout = Mapping[str, tuple[int, str]]


def array_at(
    data: bytes | memoryview, offset: int, count: int, dtype: DTypeLike, what: str = "the samples"
) -> np.ndarray:
    """A view of `count` values, once it is certain that the file holds them."""
    if offset < 0 or count < 0:
        raise corrupt(f"the place or size of {what} is negative")
    size = count * np.dtype(dtype).itemsize
    if offset + size > len(data):
        raise truncated(what, size, len(data) - offset)
    return np.frombuffer(data, dtype, count, offset)


def record_type(layout: Layout, order: str) -> np.dtype:
    """A layout as a NumPy record, in the byte order "<" or ">"."""
    places, kinds = zip(*layout.values(), strict=True)
    return np.dtype({"names": list(layout), "formats": [order + kind for kind in kinds], "offsets": places})


def fields_at(data: bytes, offset: int, layout: Layout, order: str = "<") -> dict[str, Any]:
    """A header's fields, as Python numbers and strings."""
    values = array_at(data, offset, 1, record_type(layout, order), "its settings").item()
    return {
        name: value.partition(b"\0")[0].decode("latin-1").strip() if isinstance(value, bytes) else value
        for name, value in zip(layout, values, strict=True)
    }


def corrupt(cause: str) -> PhysrcError:
    """The error for a header that contradicts itself."""
    return PhysrcError(f"the header is corrupt: {cause}. Copy or save it again.")


def not_a_trace(kind: str) -> PhysrcError:
    """The error for a scope's file that holds something else, such as a histogram."""
    return PhysrcError(f"it holds {kind}, not a sampled trace. Save the analogue channel itself.")


def tell_envelope(name: str) -> None:
    """Warn that a trace's samples are not evenly spaced values."""
    tell(f"{name} was captured as an envelope: its samples are minima and maxima by turns.")
