"""The attributes that say what a Dataset is, what made it and what was seen in it."""

import json
from importlib.metadata import version

import xarray as xr

from physrc.core.errors import PhysrcError

__version__ = version("physrc")

FORMAT_VERSION = 1


def stamp(kind: str) -> dict[str, str | int]:
    """Attributes for a new Dataset: a recording, a result, a comparison and so on."""
    return {"physrc_kind": kind, "physrc_format": FORMAT_VERSION, "physrc_version": __version__}


def kind_of(dataset: object) -> str | None:
    """The kind that physrc stamped on a Dataset, or None for anything else."""
    if not isinstance(dataset, xr.Dataset):
        return None
    if dataset.attrs.get("physrc_format", FORMAT_VERSION) > FORMAT_VERSION:
        writer = dataset.attrs.get("physrc_version")
        raise PhysrcError(f"These data come from physrc {writer}, in a newer format. Upgrade physrc.")
    return dataset.attrs.get("physrc_kind")


def with_history(dataset: xr.Dataset, step: str) -> xr.Dataset:
    """A copy whose history has one more line."""
    changed = dataset.assign_attrs(history="\n".join([*dataset.attrs.get("history", "").splitlines(), step]))
    # The options that loaded the data no longer give these data.
    changed.attrs.pop("load_options", None)
    return changed


def findings_of(dataset: xr.Dataset) -> list[dict[str, str]]:
    return json.loads(dataset.attrs.get("findings", "[]"))


def with_finding(dataset: xr.Dataset, code: str, message: str) -> xr.Dataset:
    """A copy with one more finding. A recording's findings pass into its result."""
    findings = [*findings_of(dataset), {"code": code, "message": message}]
    return dataset.assign_attrs(findings=json.dumps(findings))
