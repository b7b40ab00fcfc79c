"""What a run would do, in words."""

import math

from physrc_drivers.settings import is_placeholder

from physrc.acquisition.playback import SteppedPlayer
from physrc.acquisition.rig import Goal
from physrc.acquisition.station import Station
from physrc.core.formatting import format_list


def describe_run(station: Station, goal: Goal, target: int) -> str:
    """The plan of a run of `target` steps, one line for each aspect."""
    rig, player, layout = station.rig, station.player, station.layout
    stimulus, units = rig.stimulus, layout.input_units
    low, high = stimulus.extremes
    blocks = math.ceil(target / player.block)
    played = stimulus.repeats * (target + stimulus.washout * (1 if player.is_continuous else blocks))
    step_bytes = 20 + 8 * layout.slots + len(layout.nodes) * (4 * layout.repeats + 1)
    names = format_list(layout.nodes)
    clock = "the computer" if isinstance(player, SteppedPlayer) else "the source"
    sooner = (
        f", or until γ up to degree {goal.degree} is known to ±{goal.precision:g} dB"
        if goal.precision
        else ""
    )
    rows = []
    for part in rig.parts:
        note = " (a placeholder: put your own there before a run)" * is_placeholder(part.address or "")
        rows.append((part.role.capitalize(), part.driver + f" at {part.address}{note}" * bool(part.address)))
    rows += [
        (
            "Input",
            f"{stimulus.law} from {stimulus.range[0]:g} to {stimulus.range[1]:g}, seed {stimulus.seed}",
        ),
        ("Drive", f"{low:g} to {high:g} {units}, {stimulus.level_rate:,g} levels a second, timed by {clock}"),
        ("Limits", f"{rig.limits.voltage:g} V and {rig.limits.current:g} A. {station.source.protection()}"),
        ("Nodes", f"{len(layout.nodes)}, in {layout.units}: {names}"),
        (
            "Blocks",
            f"block = {player.block:,}, repeats = {stimulus.repeats}, washout = {stimulus.washout}",
        ),
        ("Between", player.between_blocks),
        ("Length", f"{target:,} steps{sooner}"),
        (
            "Takes",
            f"{_format_duration(played / stimulus.rate)} of drive, and {target * step_bytes / 1e6:,.1f} MB",
        ),
    ]
    return "\n".join(f"{name:<11}{text}" for name, text in rows)


def _format_duration(seconds: float) -> str:
    size, unit = (3600, "h") if seconds >= 7200 else (60, "min") if seconds >= 120 else (1, "s")
    return f"{seconds / size:,.3g} {unit}"
