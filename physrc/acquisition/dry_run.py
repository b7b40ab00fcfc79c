"""What a run would do, in words."""

from physrc_drivers.settings import is_placeholder

from physrc.acquisition.playback import SteppedPlayer
from physrc.acquisition.rig import CUSTOM, Goal, Rig
from physrc.acquisition.station import Station
from physrc.core.formatting import format_list


def describe_run(station: Station, goal: Goal, target: int) -> str:
    """The plan of a run of `target` steps, one line for each aspect."""
    rig, player, layout = station.rig, station.player, station.layout
    stimulus, given = rig.stimulus, player.given
    step_bytes = 20 + 8 * layout.slots * len(station.guards) + len(layout.nodes) * (4 * layout.repeats + 1)
    size = f", and {target * step_bytes / 1e6:,.1f} MB" if layout.nodes else ""
    nodes = f"{len(layout.nodes)}, in {layout.units}: {format_list(layout.nodes)}"
    drives, limits = [], []
    for guard, (low, high) in zip(station.guards, stimulus.extremes.T, strict=True):
        units = guard.source.input_units
        drives.append(f"{low:g} to {high:g} {units}".strip())
        limits.append(f"{guard.source.limits.of(units)[1]:g} {units}".strip())
    if rig.source.driver != CUSTOM:
        limits = [f"{rig.limits.voltage:g} V", f"{rig.limits.current:g} A"]
    clock = "the computer" if isinstance(player, SteppedPlayer) else "the source"
    sooner = (
        f", or until γ up to degree {goal.degree} is known to ±{goal.precision:g} dB"
        if goal.precision
        else ""
    )
    rows = _describe_parts(rig)
    for name, knob in station.rack.knobs.knobs.items():
        settings, value = knob.settings, station.knob_values.get(name)
        low, high = settings.limits
        rows.append(
            (
                "Knob",
                f"{name}: {'not turned' if value is None else f'at {value:g}'}, within {low:g} "
                f"to {high:g}, at {settings.ramp:g} a second, and left at {settings.safe:g}",
            )
        )
    kind = f"{stimulus.law}" if given is None else stimulus.task or "your own,"
    spans = " and ".join(f"from {low:g} to {high:g}" for low, high in stimulus.spans)
    rows += [
        ("Input", f"{kind} {spans}, seed {stimulus.seed}" + ", with replays" * layout.replay),
        ("Drive", f"{' and '.join(drives)}, {stimulus.level_rate:,g} levels a second, timed by {clock}"),
        ("Limits", f"{' and '.join(limits)}. {station.source.protection()}"),
        ("Nodes", nodes if layout.nodes else "as many as the first reading holds"),
        (
            "Blocks",
            f"block = {player.block:,}, repeats = {stimulus.repeats}, washout = {stimulus.washout}",
        ),
        ("Between", player.between_blocks),
        ("Length", f"{target:,} steps{sooner}"),
        ("Takes", f"{_format_duration(player.count_steps(target) / stimulus.rate)} of drive{size}"),
    ]
    return _tabulate(rows)


def describe_without_module(rig: Rig, target: int) -> str:
    """What can be said without running the rig's module, which may well talk to instruments."""
    drives = " and ".join(f"{low:g} to {high:g}" for low, high in rig.stimulus.extremes.T)
    return _tabulate(
        [
            *_describe_parts(rig),
            (
                "Module",
                f"{rig.module}, not run yet. A run does so, and then checks the drive against [limits].",
            ),
            ("Drive", f"{drives}, {rig.stimulus.level_rate:,g} levels a second"),
            ("Length", f"{target:,} steps"),
        ]
    )


def _describe_parts(rig: Rig) -> list[tuple[str, str]]:
    rows = []
    for part in rig.all_parts:
        note = " (a placeholder: put your own there before a run)" * is_placeholder(part.address or "")
        where = f" at {part.address}{note}" * bool(part.address)
        rows.append((part.role.removeprefix("knobs.").capitalize(), part.driver + where))
    return rows


def _tabulate(rows: list[tuple[str, str]]) -> str:
    return "\n".join(f"{name:<10} {text}" for name, text in rows)


def _format_duration(seconds: float) -> str:
    size, unit = (3600, "h") if seconds >= 7200 else (60, "min") if seconds >= 120 else (1, "s")
    return f"{seconds / size:,.3g} {unit}"
