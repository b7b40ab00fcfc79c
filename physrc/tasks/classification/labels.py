"""Labels as people hold them, turned into numbered classes."""

import unicodedata
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from physrc.core.errors import PhysrcError
from physrc.io.names import natural_key

MISSING = -1


class Labels(NamedTuple):
    """`codes` holds each label's place in `names`, or `MISSING`."""

    codes: np.ndarray
    names: np.ndarray


def encode_labels(given: Any, what: str = "labels") -> Labels:
    """From numbers, text or a one-hot matrix. NaN, None and empty text are missing."""
    if isinstance(given, str | bytes | dict) or not hasattr(given, "__len__"):
        raise PhysrcError(
            f"{what} is a {type(given).__name__}; give a list or an array, with one for each step or segment."
        )
    # As objects, a NaN in a list of words does not become the word "nan".
    values = np.array(given, object) if isinstance(given, list | tuple) else np.asanyarray(given)
    if np.ma.is_masked(values):
        values = np.where(np.ma.getmaskarray(values), np.nan, np.ma.getdata(values).astype(object))
    values = np.atleast_1d(np.squeeze(np.asarray(values)))
    if values.ndim == 2 and any(np.isin(values, (cold, 1)).all() for cold in (0, -1)):
        hot = values == 1
        if (hot.sum(axis=1) <= 1).all():
            values = np.where(hot.any(axis=1), hot.argmax(axis=1), np.nan)
    if values.ndim != 1:
        raise PhysrcError(f"The {what} have shape {values.shape}. Give one column, or a one-hot matrix.")
    try:
        codes, distinct = pd.factorize(values)
    except TypeError:
        raise PhysrcError(
            f"The {what} hold lists. Give one number or word for each step or segment."
        ) from None
    tidy = [_tidy(value) for value in np.asarray(distinct).tolist()]
    if any(isinstance(value, str) for value in tidy):
        tidy = [None if value is None else str(value) for value in tidy]
    names = sorted(
        set(tidy) - {None}, key=lambda name: (natural_key(name), name) if isinstance(name, str) else name
    )
    place = {name: index for index, name in enumerate(names)}
    return Labels(np.array([*(place.get(value, MISSING) for value in tidy), MISSING])[codes], np.array(names))


def _tidy(value: Any) -> Any:
    if isinstance(value, int | np.integer | np.bool_):
        return int(value)
    if isinstance(value, float | np.floating):
        return None if not np.isfinite(value) else int(value) if value % 1 == 0 else float(value)
    text = value.decode(errors="replace") if isinstance(value, bytes) else str(value)
    # Labels that look alike are one class.
    return " ".join(unicodedata.normalize("NFC", text).split()) or None


def one_for_each_segment(codes: np.ndarray, segment: np.ndarray, what: str = "labels") -> np.ndarray:
    """The one code that each segment's steps share, not counting missing ones."""
    known = codes != MISSING
    shared = np.full(segment[-1] + 1, MISSING)
    shared[segment[known]] = codes[known]
    if len(differing := np.flatnonzero(known & (codes != shared[segment]))):
        raise PhysrcError(
            f"The {what} change within the segment around step {differing[0]:,}, so it cannot be read as one "
            "sample. Leave out read and windows to classify the steps."
        )
    return shared
