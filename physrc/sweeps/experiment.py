"""A series of runs on one device: each is recorded, kept and noted in a journal, so that it can resume."""

import tempfile
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from itertools import count
from pathlib import Path
from typing import Any, Literal, Self

import xarray as xr

from physrc.comparison.stack import Row
from physrc.core.errors import PhysrcError
from physrc.core.messages import tell
from physrc.core.writing import PathLike, make_folder
from physrc.sweeps.checkpoint import Checkpoint, key_of
from physrc.sweeps.devices import Device, DrivenFunction, Setting
from physrc.sweeps.workers import attempt

JOURNAL = "journal.txt"
INTERRUPTED = "The run was interrupted."
# This many failures in a row that drove nothing are a fault of the rig, and not of the settings.
MAX_SILENT_FAILURES = 5
# Each seed has this many inputs of its own.
DRAWS_PER_SEED = 16

Folder = PathLike | Literal[False] | None


class Experiment:
    """Runs by name. Each is a dict: `settings`, `steps`, `driven`, `time`, `file`, and the `row` it scored.

    `plan` holds whatever decides which runs are made. A folder with another plan is refused.
    """

    def __init__(self, device: Device, folder: Folder, kind: str, seed: int, plan: Mapping[str, Any]) -> None:
        self.device, self._first_draw = device, seed % 2**32 * DRAWS_PER_SEED
        self.folder = None if folder is False else _new_folder(kind) if folder is None else Path(folder)
        if self.folder is not None:
            _prepare(self.folder)
        self._journal = Checkpoint(None if self.folder is None else self.folder / JOURNAL)
        own = {
            name: key_of(value)
            for name, value in {"device": device.description, "seed": seed, **plan}.items()
        }
        if "plan" not in self._journal.rows:
            self._journal.add("plan", own)
        if changed := [name for name in own if self._journal.rows["plan"].get(name) != own[name]]:
            raise PhysrcError(
                f"{self.folder} holds runs that were made with another {' and '.join(changed)}. Give the "
                "same again to resume them, or choose another folder."
            )
        self.runs = {name: run for name, run in self._journal.rows.items() if name not in ("plan", "state")}
        if self.runs:
            tell(f"Resuming after the {len(self.runs):,} runs in {self.folder}.")
        elif folder is None:
            tell(f"The recordings go into {self.folder}. To resume, give that as the folder.")
        self._exits, self._is_open, self._silent_failures = ExitStack(), False, 0
        self._scratch: Path | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: Any) -> None:
        with self._exits:
            # A kill during the last run leaves nothing to record, and the instruments on.
            if error[0] is None and not self._is_open and self._journal.rows.get("state", {}).get("open"):
                self._open_device()
                self.device.make_safe()
            self._exits.__exit__(*error)
        if self._is_open and error[0] is None:
            self._journal.add("state", {"open": False})

    def run(
        self,
        name: str,
        settings: Setting,
        steps: int,
        draw: int,
        score: Callable[[xr.Dataset], Row],
        **notes: Any,
    ) -> Row:
        """Record one point and score it. If either fails, the run's `row` has an `error`."""
        from physrc_drivers.safety import UnsafeError

        self._open_device()
        before, path = self.device.driven, self._path_of(name)
        run = {"settings": dict(settings), "steps": steps, "time": time.time(), "file": "", **notes}
        # Noted first, so that the steps count even if the process is killed.
        self._note(name, run | {"driven": self.device.cost(settings, steps), "row": {"error": INTERRUPTED}})
        try:
            made = self.device.record(settings, steps, self._first_draw + draw, path)  # type: ignore[arg-type]
        except UnsafeError:
            raise
        except PhysrcError as error:
            row = {"error": str(error)}
        else:
            run["nodes"] = made.sizes["node"]
            row = attempt(lambda: score(made))
        if self.folder is not None and path is not None and path.exists():
            run["file"] = path.name
        self._note(name, run := run | {"driven": self.device.driven - before, "row": row})
        self._silent_failures = self._silent_failures + 1 if "error" in row and not run["driven"] else 0
        if self._silent_failures >= MAX_SILENT_FAILURES:
            raise PhysrcError(
                f"{MAX_SILENT_FAILURES} runs in a row could not start. The last: {row['error']}"
            )
        return run

    def _open_device(self) -> None:
        """Only once there is something to record, so that a finished series touches no instrument."""
        if self._is_open:
            return
        if self.folder is None and not isinstance(self.device, DrivenFunction):
            self._scratch = Path(
                self._exits.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))
            )
        self._journal.add("state", {"open": True})
        self._exits.enter_context(self.device)
        self._is_open = True

    def _path_of(self, name: str) -> Path | None:
        """A run that is made again leaves its earlier recording alone."""
        if (folder := self.folder or self._scratch) is None:
            return None
        paths = (folder / f"{name}{f'_{number}' * (number > 1)}.nc" for number in count(1))
        return next(path for path in paths if not path.exists())

    def _note(self, name: str, run: Row) -> None:
        self.runs[name] = run
        self._journal.add(name, run)


def _new_folder(kind: str) -> Path:
    stem = f"{kind}_{time.strftime('%Y%m%d_%H%M%S')}"
    for number in count(1):
        try:
            (folder := Path(f"{stem}{f'_{number}' * (number > 1)}")).mkdir()
            break
        except FileExistsError:
            continue
        except OSError as error:
            raise PhysrcError(
                f"Cannot make a folder for the recordings: {error.strerror}. Give folder=."
            ) from error
    return folder


def _prepare(folder: Path) -> None:
    from physrc.io.netcdf_files import check_netcdf_name

    make_folder(folder)
    check_netcdf_name(folder / "run.nc")
