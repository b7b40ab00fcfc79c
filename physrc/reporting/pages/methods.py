"""How a result was made: as a paragraph for a paper, and as the command that makes it again."""

import inspect
import json
import re

import numpy as np
import xarray as xr

from physrc.analysis.analyze import analyze
from physrc.core.findings import counted
from physrc.io.suggestions import command_for, command_line
from physrc.plot.labels import shows_range
from physrc.reporting.pages.words import joined
from physrc.reporting.summary import decibels
from physrc.simulation.simulations import simulate

TARGETS = {
    "uniform": "Legendre polynomials of delayed inputs",
    "other": "polynomials of delayed inputs, orthonormal under the input's distribution",
    "correlated": (
        "polynomials of delayed inputs, orthogonalised in order of degree and then delay because the input "
        "was correlated"
    ),
}
FLOORS = {
    "residual": "the energy that the targets left unexplained, which is an upper bound on the noise",
    "repeats": "measured from the differences between plays",
    "constant drive": "measured under a constant drive",
    "weakest mode": "the energy of the weakest mode times the number of modes",
}


def opening(dataset: xr.Dataset) -> str:
    return (
        f"We used physrc {dataset.attrs['physrc_version']} to compute the information processing capacity "
        "(Dambre et al., 2012), resolved by mode (Abdalla and Rontani, 2026)"
    )


def methods_of(res: xr.Dataset) -> str:
    attrs, settings = res.attrs, json.loads(res.attrs["settings"])
    plays = f", played {attrs['plays']} times; figures are for one play" if attrs["plays"] > 1 else ""
    windows = [f"{window} at degree {degree}" for degree, window in (settings["delays"] or {}).items()]
    chosen = (
        f"The windows of delays were {joined(windows)}"
        if windows
        else "Delays and degrees were found by search"
    )
    least = decibels(float(res.noise_floor_weakest_mode))
    sentences = [
        f"{opening(res)}, from {counted(res.sizes['node'], 'node')} "
        f"over {attrs['steps_used']:,} input steps{plays}.",
        attrs["lag"]
        and f"A lag of {counted(abs(attrs['lag']), 'step')} between input and states was corrected.",
        attrs["washout"]
        and f"The first {attrs['washout']:,} steps of each segment were left out as a transient.",
        f"States were centred, and targets were products of {TARGETS[attrs['input_law']]}.",
        f"{chosen} ({attrs['candidates']:,} candidate targets).",
        "Targets that passed a significance test, corrected for the number of candidates, were fitted "
        "jointly by least squares, and the part due to chance was subtracted from every capacity and energy."
        if attrs["estimator"] == "joint"
        else "Each target was scored alone, by the published formulas and with no correction for chance.",
        attrs["threshold"]
        and f"Only targets with a capacity above ε = {attrs['threshold']:.2g} were counted.",
        f"The noise floor, {decibels(float(res.noise_floor))} dB relative to the states' variance, was "
        f"{FLOORS[attrs['noise_source']]}.",
        shows_range(res)
        and f"The weakest mode of the residual gave a lower bound of {least} dB, "
        "so signal-to-noise ratios are given as ranges.",
        "Errors are one standard error, and degrees that were not detected are given as 95% upper limits.",
    ]
    return " ".join(sentence for sentence in sentences if sentence)


def command_of(res: xr.Dataset) -> str:
    """A shell command for what came from files, and Python for the rest."""
    defaults = {name: each.default for name, each in inspect.signature(analyze).parameters.items()}
    settings = {
        name: value for name, value in json.loads(res.attrs["settings"]).items() if value != defaults[name]
    }
    if res.attrs["noise_source"] == "constant drive":
        settings["noise"] = res.attrs.get("noise_file", "THE_CONSTANT_DRIVE_FILE")
    if "delays" in settings:
        settings["delays"] = {int(degree): window for degree, window in settings["delays"].items()}
    streamed = re.fullmatch("acquire: .*", res.attrs.get("history", ""))
    loading = command_for(res.attrs) or (command_line([res.attrs["source"]], {}) if streamed else None)
    if loading is None or "seed" in settings:
        arguments = "".join(f", {name}={value!r}" for name, value in settings.items())
        return f"{_recording(res)}\nphysrc.report(physrc.analyze(rec{arguments}), 'report.html')"
    if "delays" in settings:
        settings["delays"] = ",".join(f"{degree}:{window}" for degree, window in settings["delays"].items())
    if "align" in settings:
        settings["no_align"] = not settings.pop("align")
    return loading + command_line([], {**settings, "report": "report.html"}).removeprefix("physrc analyze")


def _recording(res: xr.Dataset) -> str:
    attrs = res.attrs
    if attrs.get("history") == "simulated":
        defaults = {name: each.default for name, each in inspect.signature(simulate).parameters.items()}
        # An attribute cannot be None, so a setting that was None is absent.
        chosen = {name: np.asarray(attrs.get(name)).item() for name in defaults}
        changed = {name: value for name, value in chosen.items() if value != defaults[name]}
        arguments = ", ".join(f"{name}={value!r}" for name, value in changed.items())
        return f"rec = physrc.simulate({arguments})  # and input=, if it was given one"
    return "rec = ...  # the recording, made in Python"
