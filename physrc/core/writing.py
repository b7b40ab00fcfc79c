"""Writing files so that nothing is lost: no input, no other writer's work, and no old file on a failure."""

from __future__ import annotations

import os
import shutil
from collections.abc import Hashable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path

from physrc.core.errors import PhysrcError
from physrc.core.locks import claim_file, scratch_of

PathLike = str | os.PathLike[str]

# A name with no suffix promises no other format.
NETCDF_SUFFIXES = (".nc", ".nc4", ".cdf", "")


@dataclass
class _Files:
    """What one command or call reads and writes, by identity."""

    inputs: set[Hashable] = field(default_factory=set)
    outputs: dict[Hashable, PathLike] = field(default_factory=dict)
    claimed: set[str] = field(default_factory=set)
    claims: ExitStack = field(default_factory=ExitStack)


_guarded: ContextVar[_Files | None] = ContextVar("guarded", default=None)
_places: dict[Path, set[Path]] = {}


@contextmanager
def guarding_files() -> Iterator[_Files]:
    """Inside, no file is both read and written, and a reserved output has no other writer.

    An inner block joins the outer one.
    """
    if (files := _guarded.get()) is not None:
        yield files
        return
    token = _guarded.set(files := _Files())
    try:
        with files.claims:
            yield files
    finally:
        _guarded.reset(token)


def note_inputs(paths: Iterable[PathLike]) -> None:
    """Say which files are about to be read, so that `guarding_files` can keep them from harm."""
    files = _guarded.get() or _Files()
    for path in filter(os.path.isfile, paths):
        if (identity := identity_of(path)) in files.outputs:
            raise _replaces_input(files.outputs[identity])
        files.inputs.add(identity)
        _places.setdefault(Path(path), set()).add(Path(path).absolute())


def recall_places(name: PathLike) -> set[Path]:
    """Where the files of this name were when they were read. The working folder may have changed since."""
    return _places.get(Path(name), set())


def reserve_outputs(*paths: PathLike, force: bool) -> None:
    """Refuse outputs that cannot be written, and hold the rest until `guarding_files` ends."""
    check_distinct(*paths)
    with guarding_files() as files:
        for path in paths:
            if (target := os.path.realpath(path)) not in files.claimed:
                check_output(path, force=True)
                files.claims.callback(claim_file(Path(path)).release)
                files.claimed.add(target)
            # Only now can no other writer make the file.
            check_output(path, force)
            files.outputs[identity_of(path)] = path


def check_distinct(*outputs: PathLike) -> None:
    seen = set()
    for path in outputs:
        if (identity := identity_of(path)) in seen:
            raise PhysrcError(f"Two outputs would both be written to {path}. Give each its own name.")
        seen.add(identity)


def check_not_input(output: PathLike, inputs: Iterable[PathLike]) -> None:
    if identity_of(output) in map(identity_of, inputs):
        raise _replaces_input(output)


def check_suffix(path: PathLike, *suffixes: str, advice: str = "") -> None:
    """Refuse a name that promises another format than the one written. The first suffix is the usual one."""
    if (suffix := Path(path).suffix).lower() not in suffixes:
        remedy = f"End its name in {suffixes[0]}. {advice}".strip()
        raise PhysrcError(f"{path} cannot be written as a {suffix or 'plain'} file. {remedy}")


def check_output(path: PathLike, force: bool) -> None:
    """Refuse a path that is in the way, or that nothing can be written to."""
    if os.path.isdir(path):
        raise PhysrcError(f"{path} is a folder. Give the name of a file.")
    if not os.path.isdir(os.path.dirname(os.path.realpath(path))):
        folder = Path(os.path.realpath(path) if os.path.islink(path) else path).parent
        raise PhysrcError(f"The folder {folder} does not exist. Create it, or choose another.")
    if not os.path.exists(path):
        return
    if not os.path.isfile(path):
        raise PhysrcError(f"{path} is a pipe or a device. Give the name of a file.")
    if (files := _guarded.get()) and identity_of(path) in files.inputs:
        raise _replaces_input(path)
    if not os.access(path, os.W_OK):
        raise PhysrcError(f"{path} is write-protected. Choose another name.")
    if not force:
        raise PhysrcError(f"{path} exists. Choose another name, or add --force (force=True) to replace it.")


def make_folder(folder: Path) -> None:
    if os.path.isfile(folder):
        raise PhysrcError(f"{folder} is a file. Give a folder.")
    for each in (folder, *folder.parents):
        if (files := _guarded.get()) and identity_of(each) in files.outputs:
            raise PhysrcError(f"{each} would be both a file and a folder. Give each its own name.")
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise PhysrcError(f"Cannot create {folder}: {error.strerror}. Choose another folder.") from error


def identity_of(path: PathLike) -> Hashable:
    """The same for every spelling of a path, and for every link to its file."""
    with suppress(OSError):
        # Some network drives number no files.
        if (stat := os.stat(path)).st_ino:
            return stat.st_dev, stat.st_ino
    return os.path.normcase(os.path.realpath(path))


@contextmanager
def writing(path: PathLike, force: bool) -> Iterator[Path]:
    """Reserve `path`, and yield a scratch path, which becomes it only once it is wholly written."""
    with guarding_files():
        reserve_outputs(path, force=force)
        with replacing(path, force) as scratch:
            yield scratch


@contextmanager
def replacing(path: PathLike, force: bool) -> Iterator[Path]:
    """As `writing`, for a caller that holds the file's claim itself."""
    check_output(path, force)
    target, scratch = os.path.realpath(path), scratch_of(Path(path))
    try:
        # A writer that was killed may have left one.
        scratch.unlink(missing_ok=True)
        yield scratch
        # A power cut must not leave an empty file in the old one's place.
        with scratch.open("r+b") as file:
            os.fsync(file.fileno())
        check_output(path, force)
        with suppress(OSError):
            shutil.copymode(target, scratch)
        scratch.replace(target)
    except OSError as error:
        raise PhysrcError(f"Cannot write {path}: {error.strerror or error}.") from error
    finally:
        with suppress(OSError):
            scratch.unlink()


def _replaces_input(output: PathLike) -> PhysrcError:
    return PhysrcError(f"{output} is one of the inputs, and is never replaced. Give the output another name.")
