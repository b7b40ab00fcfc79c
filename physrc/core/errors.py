"""The one error that users meet, and the checks that word it alike everywhere."""

import importlib
import math
from collections.abc import Collection
from numbers import Integral, Real
from types import ModuleType


class PhysrcError(Exception):
    """Something that the user can put right. The message names the cause and the remedy.

    Examples
    --------
    >>> import physrc
    >>> try:
    ...     physrc.simulate(nodes=0)
    ... except physrc.PhysrcError as error:
    ...     print(error)
    nodes is 0; it must be ...
    """


def describe_failure(error: BaseException) -> str:
    """An exception in a line, which puts on the user only what is the user's to put right."""
    if isinstance(error, PhysrcError | OSError):
        return str(error)
    if isinstance(error, MemoryError):
        return "Out of memory. Use fewer nodes or steps."
    return (
        f"physrc itself failed ({type(error).__name__}: {error}). This is a fault in the program, not in "
        "your files or options. Please report it."
    )


def require(module: str, purpose: str, package: str | None = None) -> ModuleType:
    """Import an optional library, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        package = package or module.partition(".")[0]
        if error.name and not f"{module}.".startswith(f"{error.name}."):
            raise PhysrcError(
                f"{purpose} needs {package}, which is installed but does not load ({error}). Reinstall it."
            ) from error
        raise PhysrcError(f"{purpose} needs {package}. Install it with: pip install {package}") from error


def check_choice(name: str, value: object, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise PhysrcError(f"{name} is {value!r}; choose one of {', '.join(choices)}.")


def check_number(
    name: str, value: object, low: float = -math.inf, high: float = math.inf, *, whole: bool = False
) -> None:
    """Refuse anything but a finite number from `low` to `high`, both included."""
    if isinstance(value, Integral if whole else Real) and not isinstance(value, bool):
        number = float(value)  # type: ignore[arg-type]
        if math.isfinite(number) and low <= number <= high:
            return
    ends = (("at least", low), ("at most", high))
    span = " and ".join(f"{word} {end:,.12g}" for word, end in ends if math.isfinite(end))
    kind = "a whole number" if whole else "a finite number"
    raise PhysrcError(f"{name} is {value!r}; it must be {kind}{', ' if span else ''}{span}.")
