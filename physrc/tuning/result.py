"""A finished tuning as a Dataset: the winner, every run, and the model of the winner's surroundings."""

from itertools import combinations
from typing import Any

import numpy as np
import xarray as xr

from physrc.comparison.measures import Score
from physrc.tuning.history import History
from physrc.tuning.model import Model
from physrc.tuning.ranges import Space
from physrc.tuning.schedule import CONFIRM, STAGES

POSITIONS = 31
# The sensitivity is the loss over this share of a range.
NUDGE = 0.1


def build_result(
    space: Space, history: History, winner: int, fresh: Score | None, fresh_steps: int
) -> xr.Dataset:
    """`winner` is the search's last run at the best setting, and `fresh` is how that measured later."""
    runs, ranges, names = history.runs, list(space.values()), list(space)
    stages = np.array([*(stage.name for stage in STAGES), CONFIRM], object)
    score, stderr = (np.nan, np.nan) if fresh is None else (fresh.value, fresh.stderr)
    anchor = history.scores[winner] if fresh is None else score
    variables = {
        "best_setting": ("setting", [float(runs[winner]["settings"][name]) for name in names]),
        "best_score": score,
        "best_score_stderr": stderr,
        "best_score_upper": np.nan if fresh is None else score + fresh.headroom,
        "fresh_steps": fresh_steps,
        "search_score": history.scores[winner],
        "search_score_stderr": history.stderrs[winner],
        "low": ("setting", [float(each.low) for each in ranges]),
        "high": ("setting", [float(each.high) for each in ranges]),
        "logarithmic": ("setting", [each.is_logarithmic for each in ranges]),
        "run_setting": (
            ("run", "setting"),
            [[float(run["settings"][name]) for name in names] for run in runs],
        ),
        "score": ("run", history.scores),
        "score_stderr": ("run", history.stderrs),
        "score_upper": ("run", history.uppers),
        "stage": ("run", stages[history.stages]),
        "steps": ("run", [run["steps"] for run in runs]),
        "steps_driven": ("run", np.cumsum([run["driven"] for run in runs])),
        "usable": ("run", history.usable),
        "clipped": ("run", history.clipped),
        "error": ("run", history.errors),
        "file": ("run", np.array([run["file"] for run in runs], object)),
        **_describe_surroundings(space, history, history.places[winner], anchor),
    }
    return xr.Dataset(variables, {"setting": names, "other_setting": names, "run": np.arange(len(runs))})


def _describe_surroundings(space: Space, history: History, best: np.ndarray, score: float) -> dict[str, Any]:
    """The model gives the changes from the winner, whose own level is the measured one."""
    model, stage, to_score = Model(history.seen), history.seen.stages.max(), history.scale.to_score
    level, shares, count = history.scale.to_merit(score, 0)[0], np.linspace(0, 1, POSITIONS), len(space)

    def moved(axes: list[int], *values: np.ndarray) -> np.ndarray:
        places = np.tile(best, (values[0].size, 1))
        places[:, axes] = np.column_stack([each.ravel() for each in values])
        return space.snap(places)

    profiles, losses = np.empty((3, count, POSITIONS)), np.empty((2, count))
    for axis, each in enumerate(space.values()):
        change, error = model.predict_change(best, moved([axis], shares), stage)
        profiles[:, axis] = (
            to_score(level + change),
            *np.sort(to_score(level + change + [-error, error]), axis=0),
        )
        nudge = max(NUDGE, 1 / len(each.choices)) if each.choices else NUDGE
        change, error = model.predict_change(
            best, moved([axis], best[axis] + np.array([-nudge, nudge])), stage
        )
        worst = level + min(change.min(), 0) + np.array([0, -1, 1]) * error[change.argmin()]
        losses[:, axis] = abs(to_score(worst[0]) - to_score(level)), np.ptp(to_score(worst)) / 2
    maps, origin = np.full((count, count, POSITIONS, POSITIONS), np.nan), model.mean(best[None], stage)
    for first, second in combinations(range(count), 2):
        merits = model.mean(moved([first, second], *np.meshgrid(shares, shares, indexing="ij")), stage)
        maps[first, second] = to_score(level + merits - origin).reshape(POSITIONS, POSITIONS)
        maps[second, first] = maps[first, second].T
    along = ("setting", "position")
    return {
        "sensitivity": ("setting", losses[0]),
        "sensitivity_stderr": ("setting", losses[1]),
        "setting_value": (
            along,
            [[float(each.value_at(share)) for share in shares] for each in space.values()],
        ),
        "profile": (along, profiles[0]),
        "profile_lower": (along, profiles[1]),
        "profile_upper": (along, profiles[2]),
        "score_map": (("setting", "other_setting", "position", "other_position"), maps),
    }
