"""`report`: a result of any kind as one HTML file, and its table and figures as files of their own."""

import importlib
from pathlib import Path

import xarray as xr

from physrc.core.errors import PhysrcError
from physrc.core.stamps import kind_of
from physrc.core.writing import PathLike, check_output, replacing
from physrc.presentation.exports import TABLES
from physrc.presentation.summaries import KINDS

PAGE_SUFFIXES = (".html", ".htm", "")


def report(res: xr.Dataset, path: PathLike, *, export: PathLike | None = None, force: bool = False) -> Path:
    """Write one HTML file that needs no other and no network: the answer, the table, figures and methods.

    Parameters
    ----------
    res
        From `physrc.analyze`, `predict`, `score_tasks`, `compare` or `sweep`. A recording is analysed first.
    path
        The file to write. A name that ends in .csv or .tex gets the table alone.
    export
        A folder for the table as CSV and LaTeX, and for each figure as PDF, SVG and PNG. It is created.
    force
        Replace files that exist.

    Returns
    -------
    pathlib.Path
        The file that was written.

    Examples
    --------
    >>> physrc.report(physrc.analyze(physrc.simulate()), "report.html", export="figures")  # doctest: +SKIP
    """
    path, folder = Path(path), None if export is None else Path(export)
    check_report(path, folder, force)
    if kind_of(res) == "recording":
        from physrc.analysis.analyses import analyze

        res = analyze(res)
    if (kind := kind_of(res)) not in KINDS:
        raise PhysrcError(
            f"report needs a result, not a {kind or type(res).__name__}. Call physrc.analyze first."
        )

    table, files = TABLES.get(path.suffix.lower()), {}
    if table is None or folder is not None:
        page = importlib.import_module(f"physrc.presentation.pages.{kind}").page_of(res)
        files = {} if folder is None else {folder / name: content for name, content in page.exports()}
    files[path] = (page.html() if table is None else table(res)).encode(errors="replace")
    _write(files, folder, force)
    return path


def check_report(path: Path, folder: Path | None, force: bool) -> None:
    """Refuse before the work starts."""
    if path.suffix.lower() not in (*PAGE_SUFFIXES, *TABLES):
        raise PhysrcError(
            f"A report cannot be a {path.suffix} file. Name it .html (a browser prints that to PDF), or .csv "
            "or .tex for the table alone."
        )
    if path.parent != folder or path.parent.exists():
        check_output(path, force)
    if folder is not None and folder.exists() and not folder.is_dir():
        raise PhysrcError(f"{folder} is a file. Give a folder to export to.")


def _write(files: dict[Path, bytes], folder: Path | None, force: bool) -> None:
    """Nothing is written if one of the files is in the way."""
    if folder is not None:
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise PhysrcError(f"Cannot create {folder}: {error.strerror}. Choose another folder.") from error
    for path in files:
        check_output(path, force)
    for path, content in files.items():
        with replacing(path, force) as scratch:
            scratch.write_bytes(content)
