"""Which samples must stay together, and folds that hold a share of every class."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from physrc.core.findings import Finding
from physrc.core.formatting import format_list

# A class must be in one fold to be tested, one to choose the ridge and one to be learned.
MIN_FOLDS = 3
# Labels that change less than half as often as shuffled ones would are held, as over a trial.
HELD_PERSISTENCE = 2
# Parts whose accuracies give the standard error. Few enough to be long, and enough to be counted on.
BATCHES = 30


@dataclass(frozen=True)
class Units:
    """Sets of samples that go into one fold whole, numbered in the order of time."""

    of_sample: np.ndarray
    noun: str
    findings: list[Finding]


def find_units(
    codes: np.ndarray,
    names: np.ndarray,
    *,
    segment: np.ndarray | None,
    group: np.ndarray | None,
    stimulus: np.ndarray | None,
    steps: bool,
) -> Units:
    """Each array has a value for each sample. `steps` is false where the samples are whole segments."""
    unit, noun, findings = np.arange(len(codes)), "sample", []
    if segment is not None and not _are_pauses(segment, codes):
        unit, noun = _renumber(segment), "segment"
    elif group is None and measure_persistence(codes) > HELD_PERSISTENCE:
        run = np.cumsum(np.diff(codes, prepend=codes[0]) != 0)
        unbroken = count_units(run, codes, len(names)) < MIN_FOLDS
        if steps and not unbroken.all():
            unit, noun = _renumber(np.where(unbroken[codes], -1 - unit, run)), "run of one label"
        if len(cut := names[unbroken & (np.bincount(codes, minlength=len(names)) >= MIN_FOLDS)]):
            findings.append(_sorted_labels(cut))
    if group is not None:
        unit, noun = _join(unit, group), "group"
    if stimulus is not None and 1 < len(np.unique(stimulus)) < len(stimulus):
        joined, enough = _join(unit, stimulus), np.minimum(count_units(unit, codes, len(names)), MIN_FOLDS)
        if (count_units(joined, codes, len(names)) < enough).any():
            findings.append(SHARED_INPUTS)
        elif joined.max() < unit.max():
            unit, noun = joined, "set of samples with the same input"
    return Units(unit, noun, findings)


def number_passes(codes: np.ndarray) -> np.ndarray | None:
    """Each sample's place in a list of labels that comes round again, as when one set is shown twice.

    A mere cycle through the classes is no such list: each class must come back within it.
    """
    data, size = codes.tobytes(), codes.itemsize
    period = data.find(data[: len(codes) // 2 * size], size) // size
    if not 0 < period <= len(codes) // 2 or not np.array_equal(codes[period:], codes[:-period]):
        return None
    runs = codes[:period][np.diff(codes[:period], prepend=codes[0] - 1) != 0]
    counts = np.unique(runs[runs >= 0], return_counts=True)[1]
    return np.arange(len(codes)) % period if len(counts) and np.median(counts) >= MIN_FOLDS else None


def _sorted_labels(names: np.ndarray) -> Finding:
    message = (
        f"The samples of a class stand together in one or two stretches ({format_list(names.tolist())}), "
        "which were cut for the folds. That is right for independent samples that were sorted afterwards. If "
        "they were measured in this order, drift passes for class: interleave the classes, or give groups."
    )
    return Finding("sorted_labels", message)


SHARED_INPUTS = Finding(
    "shared_inputs",
    "The same few inputs come again and again, so the folds share them. The accuracy says how well those are "
    "told apart on another showing, and nothing about new inputs.",
)


def measure_persistence(codes: np.ndarray) -> float:
    """How many times longer the runs of one label are than they would be after shuffling."""
    shares = np.bincount(codes) / len(codes)
    return float(1 + len(codes) * (1 - shares @ shares)) / (1 + np.count_nonzero(np.diff(codes)))


def assign_folds(unit: np.ndarray, codes: np.ndarray, folds: int) -> np.ndarray:
    """Each class's units, in the order of time, are cut into equal parts. With few units there are fewer."""
    progress, longest = _progress_through_class(unit, codes)
    return np.unique((progress * min(folds, max(longest, MIN_FOLDS))).astype(int), return_inverse=True)[1][
        unit
    ]


def assign_batches(unit: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Parts of whole, neighbouring units, each with about the same mix of classes."""
    order = np.argsort(_progress_through_class(unit, codes)[0], kind="stable")
    return (np.argsort(order) * min(BATCHES, len(order)) // len(order))[unit]


def _progress_through_class(unit: np.ndarray, codes: np.ndarray) -> tuple[np.ndarray, int]:
    """Each unit's place, from 0 to 1, among those of its rarest class; and the most units of any class."""
    classes = int(codes.max()) + 1
    rarity = np.argsort(np.argsort(count_units(unit, codes, classes), kind="stable"))
    rarest = np.full(unit.max() + 1, classes)
    np.minimum.at(rarest, unit, rarity[codes])
    counts = np.bincount(rarest)
    rank = np.argsort(np.argsort(rarest, kind="stable")) - (np.cumsum(counts) - counts)[rarest]
    return (rank + 0.5) / counts[rarest], int(counts.max())


def _are_pauses(segment: np.ndarray, codes: np.ndarray) -> bool:
    """Whether these are one or two long parts of a run, and no trials."""
    count, classes = len(np.unique(segment)), int(codes.max()) + 1
    return count == 1 or (count < MIN_FOLDS and int(np.sum(count_units(segment, codes, classes) > 1)) > 1)


def count_units(unit: np.ndarray, codes: np.ndarray, classes: int) -> np.ndarray:
    """In how many units each class occurs."""
    return np.bincount(np.unique(unit * np.int64(classes) + codes) % classes, minlength=classes)


def _join(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """The smallest units that cut none of either kind."""
    other = _renumber(other) + one.max() + 1
    links = coo_array((np.ones(len(one)), (one, other)), shape=(other.max() + 1,) * 2)
    return _renumber(connected_components(links, directed=False)[1][one])


def _renumber(labels: np.ndarray) -> np.ndarray:
    _, firsts, inverse = np.unique(labels, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(firsts))[inverse]
