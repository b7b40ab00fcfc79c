"""The benchmarks by name. One name holds a task's setting too, to fit a command line or a rig file."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from physrc.benchmarks import series
from physrc.core.errors import PhysrcError, check_number
from physrc.core.options import refuse_options

_JAEGER = "Jaeger and Haas, Science 304, 78 (2004)"
_VANDOORNE = "Vandoorne et al., Nature Communications 5, 3541 (2014)"


@dataclass(frozen=True)
class Family:
    """Benchmarks that differ in one setting. `suffix` finds it in a name, and `form` writes it."""

    make: Callable[[int, Any, int], series.Series]
    setting: str
    usual: Any
    suffix: str
    form: str
    description: str
    citation: str
    limits: tuple[float, float] | None = None


def _forecasts(make: Callable[[int, Any, int], series.Series], what: str, citation: str) -> Family:
    return Family(
        make, "horizon", 1, r"ahead(\d+)", "_ahead{}", f"{{}}-step forecast of {what}", citation, (1, 10_000)
    )


FAMILIES = {
    "mackey_glass": _forecasts(
        series.mackey_glass,
        "the Mackey-Glass series (delay 17, sampled once a time unit)",
        "Mackey and Glass, Science 197, 287 (1977)",
    ),
    "lorenz": _forecasts(
        series.lorenz,
        f"x in the Lorenz system (10, 28, 8/3, sampled every {series.LORENZ_INTERVAL})",
        "Lorenz, Journal of the Atmospheric Sciences 20, 130 (1963)",
    ),
    "santa_fe": _forecasts(
        series.santa_fe,
        "the Santa Fe laser series",
        "Weigend and Gershenfeld (eds.), Time Series Prediction (1994)",
    ),
    "narma": Family(
        series.narma,
        "order",
        10,
        r"(\d+)",
        "{}",
        "NARMA system of order {}",
        "Atiya and Parlos, IEEE Transactions on Neural Networks 11, 697 (2000)",
        (2, 1_000),
    ),
    "channel_equalization": Family(
        series.channel_equalization,
        "snr_db",
        32.0,
        r"(-?\d+(?:\.\d+)?)db",
        "_{:g}db",
        "equalisation of a nonlinear channel with four symbols, at an SNR of {:g} dB",
        _JAEGER,
        (-20, 200),
    ),
    "xor": Family(
        series.xor, "delay", 1, r"(\d+)", "{}", "XOR of two bits at a distance of {}", _VANDOORNE, (1, 10_000)
    ),
    "header": Family(
        series.header, "pattern", "10110", r"([01]+)", "{}", "recognition of the header {}", _VANDOORNE
    ),
}
NAMES = ", ".join(FAMILIES).replace("narma", "narmaN")
MAX_HEADER_BITS = 16


@dataclass(frozen=True)
class Benchmark:
    """One family, at one value of its setting."""

    family: str
    value: Any

    def __post_init__(self) -> None:
        kind = FAMILIES[self.family]
        if kind.limits:
            check_number(kind.setting, self.value, *kind.limits, whole=isinstance(kind.usual, int))
        elif not (isinstance(self.value, str) and re.fullmatch(f"[01]{{1,{MAX_HEADER_BITS}}}", self.value)):
            raise PhysrcError(
                f'The header is {self.value!r}. Give up to {MAX_HEADER_BITS} bits as text, such as "10110".'
            )

    @property
    def name(self) -> str:
        """The spelling that files and results keep. A setting that papers always state is always in it."""
        kind = FAMILIES[self.family]
        plain = self.value == kind.usual and kind.setting in ("horizon", "delay")
        return self.family + ("" if plain else kind.form.format(self.value))

    @property
    def description(self) -> str:
        return FAMILIES[self.family].description.format(self.value)

    @property
    def citation(self) -> str:
        return FAMILIES[self.family].citation


def find_benchmark(name: object, **settings: Any) -> Benchmark | None:
    """The benchmark that a name means, in any letter case and with any hyphens, spaces or underscores."""
    if not isinstance(name, str):
        return None
    text = re.sub(r"[\s_]|(?<!_)-", "", name.lower()).replace("equalisation", "equalization")
    for family, kind in FAMILIES.items():
        if match := re.fullmatch(f"{family.replace('_', '')}(?:{kind.suffix})?", text):
            named = match[1] is not None
            value = type(kind.usual)(match[1]) if named else settings.pop(kind.setting, kind.usual)
            refuse_options(list(settings), f"with the benchmark {name}")
            return Benchmark(family, value)
    return None
