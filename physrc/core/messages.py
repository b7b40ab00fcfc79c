"""What physrc says while it works. All of it goes to standard error."""

import logging
from collections.abc import Iterable
from typing import Any

from tqdm import tqdm


def tell(message: str) -> None:
    """Say what physrc chose or found. Raising the level of the `physrc` logger silences it."""
    logging.getLogger("physrc").warning(message)


def progress(
    items: Iterable[Any] | None, label: str, total: int | None = None, unit: str = "it", **options: Any
) -> tqdm:
    """A bar that appears only on a terminal, and only once the work has taken a while."""
    return tqdm(items, desc=label, total=total, unit=unit, delay=2, leave=False, disable=None, **options)
