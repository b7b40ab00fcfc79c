"""Targets: products of polynomials of delayed inputs.

A *run* is a target with its next few shifts into the past. The kernel scores a whole run at once.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import combinations_with_replacement, islice, product

# (delay, channel, power), newest first. The empty target is the constant 1.
Target = tuple[tuple[int, int, int], ...]
Run = tuple[Target, int]


def degree_of(target: Target) -> int:
    return sum(power for _, _, power in target)


def newest(target: Target) -> int:
    return target[0][0] if target else 0


def oldest(target: Target) -> int:
    return target[-1][0] if target else 0


def shifted(target: Target, steps: int) -> Target:
    return tuple((delay + steps, channel, power) for delay, channel, power in target)


def pattern_of(target: Target) -> Target:
    """The same product, moved to start at delay 0."""
    return shifted(target, -newest(target))


def in_order(targets: Iterable[Target]) -> list[Target]:
    """By degree, then by delay."""
    return sorted(targets, key=lambda target: (degree_of(target), oldest(target), target))


def product_of(inputs: Iterable[tuple[int, int]]) -> Target:
    """The target that multiplies these (delay, channel) inputs, where a repeated one raises the power."""
    return tuple((delay, channel, power) for (delay, channel), power in sorted(Counter(inputs).items()))


def exists(target: Target, max_powers: Sequence[int]) -> bool:
    """An input with L levels has polynomials up to power L − 1 only."""
    return all(power <= max_powers[channel] for _, channel, power in target)


@lru_cache(maxsize=256)
def patterns(degree: int, max_powers: tuple[int, ...], span: int, limit: int) -> tuple[Target, ...]:
    """Up to `limit` targets that start at delay 0 and end by delay `span`, the shortest first."""
    return tuple(islice(_patterns(degree, max_powers, span), limit))


def _patterns(degree: int, max_powers: tuple[int, ...], span: int) -> Iterator[Target]:
    channels = range(len(max_powers))
    if degree == 1:
        yield from (((0, channel, 1),) for channel in channels)
        return
    for last in range(span + 1):
        inputs = list(product(range(last + 1), channels))
        for first_channel, last_channel in product(channels, channels):
            start, end = first_channel, last * len(channels) + last_channel
            for middle in combinations_with_replacement(inputs[start : end + 1], degree - 2):
                target = product_of((inputs[start], *middle, inputs[end]))
                if start <= end and exists(target, max_powers):
                    yield target


def window_runs(delays: dict[int, int], max_powers: tuple[int, ...], limit: int) -> list[Run]:
    """Every target of each degree within its window, from at most `limit` patterns a degree."""
    return [
        (pattern, window - oldest(pattern))
        for degree, window in sorted(delays.items())
        for pattern in patterns(degree, max_powers, window - 1, limit)
    ]


def targets_of(runs: Iterable[Run]) -> list[Target]:
    return [shifted(target, shift) for target, count in runs for shift in range(count)]


def label_of(target: Target, channel_names: Sequence[str]) -> str:
    """Such as `P2(u(t))·u(t-3)`."""
    factors = []
    for delay, channel, power in target:
        value = f"{channel_names[channel]}(t{f'-{delay}' if delay else ''})"
        factors.append(value if power == 1 else f"P{power}({value})")
    return "·".join(factors)
