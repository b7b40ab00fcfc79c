"""Targets: products of polynomials of delayed inputs.

A *run* is a target with its next few shifts into the past. The kernel scores a whole run at once.
"""

import math
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import islice

# (delay, channel, power), newest first. The empty target is the constant 1.
Target = tuple[tuple[int, int, int], ...]
Run = tuple[Target, int]

# How many patterns of each degree a wide search tries. For one channel they span 127 steps at degree 2,
# then 31, 11, 7, 4 and 3.
WIDE_PATTERNS = {2: 128, 3: 528, 4: 364, 5: 330, 6: 126, 7: 84}


# A search asks this and the pattern of the same few thousand targets in every round.
@lru_cache(maxsize=2**14)
def degree_of(target: Target) -> int:
    """The sum of its powers."""
    return sum([power for _, _, power in target])


def newest(target: Target) -> int:
    """Its shortest delay."""
    return target[0][0] if target else 0


def oldest(target: Target) -> int:
    """Its longest delay."""
    return target[-1][0] if target else 0


def shifted(target: Target, steps: int) -> Target:
    """The same product, moved this many steps into the past."""
    return tuple([(delay + steps, channel, power) for delay, channel, power in target]) if steps else target


@lru_cache(maxsize=2**14)
def pattern_of(target: Target) -> Target:
    """The same product, moved to start at delay 0."""
    return shifted(target, -newest(target))


def in_order(targets: Iterable[Target]) -> list[Target]:
    """By degree, then by delay."""
    return sorted(targets, key=lambda target: (degree_of(target), oldest(target), target))


def product_of(inputs: Iterable[tuple[int, int]]) -> Target:
    """The target that multiplies these (delay, channel) inputs, where a repeated one raises the power."""
    ordered = sorted(inputs)
    return tuple([(*each, ordered.count(each)) for each in dict.fromkeys(ordered)])


def exists(target: Target, max_powers: Sequence[int]) -> bool:
    """An input with L levels has polynomials up to power L − 1 only."""
    return all(power <= max_powers[channel] for _, channel, power in target)


def patterns(degree: int, max_powers: tuple[int, ...], span: int, limit: int) -> list[Target]:
    """Up to `limit` targets that start at delay 0 and end by delay `span`, the shortest first."""
    found: list[Target] = []
    for last in range(span + 1 if degree > 1 else 1):
        if len(found) >= limit:
            break
        found += _ending_at(degree, max_powers, last, limit)
    return found[:limit]


@lru_cache(maxsize=4096)
def _ending_at(degree: int, max_powers: tuple[int, ...], last: int, limit: int) -> tuple[Target, ...]:
    channels = len(max_powers)
    end = (last + 1) * channels

    def tails(place: int, degree: int) -> Iterator[Target]:
        """Products whose first factor is the input at this place, counted by delay and then channel."""
        delay, channel = divmod(place, channels)
        if delay == last and degree <= max_powers[channel]:
            yield ((delay, channel, degree),)
        for power in range(min(degree - 1, max_powers[channel]), 0, -1):
            head, left = ((delay, channel, power),), degree - power
            for following in range(place + 1 if left > 1 else max(place + 1, end - channels), end):
                for tail in tails(following, left):
                    yield head + tail

    return tuple(islice((target for first in range(channels) for target in tails(first, degree)), limit))


def window_runs(delays: dict[int, int], max_powers: tuple[int, ...], limit: int) -> list[Run]:
    """Every target of each degree within its window, from at most `limit` patterns a degree."""
    return [
        (pattern, window - oldest(pattern))
        for degree, window in sorted(delays.items())
        for pattern in patterns(degree, max_powers, window - 1, limit)
    ]


def count_targets(degree: int, window: int, max_powers: Sequence[int]) -> int:
    """How many targets of a degree a window holds: exact for two levels or many, and too high in between."""
    inputs = window * len(max_powers)
    return math.comb(inputs if max(max_powers) == 1 else inputs + degree - 1, degree)


def widest_window(degree: int, max_count: float, max_window: int, max_powers: Sequence[int]) -> int:
    """The longest window, up to `max_window` steps, with at most `max_count` targets of a degree."""
    windows = range(1, max_window + 1)
    return bisect_right(windows, max_count, key=lambda window: count_targets(degree, window, max_powers))


def targets_of(runs: Iterable[Run]) -> list[Target]:
    """Every target of the runs, in order."""
    return [shifted(target, shift) for target, count in runs for shift in range(count)]


def label_of(target: Target, channel_names: Sequence[str]) -> str:
    """Such as `P2(u(t))·u(t-3)`."""
    factors = []
    for delay, channel, power in target:
        value = f"{channel_names[channel]}(t{f'-{delay}' if delay else ''})"
        factors.append(value if power == 1 else f"P{power}({value})")
    return "·".join(factors)
