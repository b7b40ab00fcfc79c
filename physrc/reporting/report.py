"""`report`: a result of any kind as one HTML file, and its table and figures as files of their own."""

import importlib
from pathlib import Path

import xarray as xr

from physrc.core.errors import PhysrcError
from physrc.core.metadata import kind_of
from physrc.core.writing import PathLike, guarding_files, make_folder, note_inputs, reserve_outputs, writing
from physrc.reporting.export import TABLE_NAMES, TABLES
from physrc.reporting.origins import files_of, without_folders
from physrc.reporting.summary import KINDS

PAGE_SUFFIXES = (".html", ".htm", "")


@guarding_files()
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
        Replace files that exist, except those that `res` was made from.

    Returns
    -------
    pathlib.Path
        The file that was written.

    Examples
    --------
    >>> physrc.report(physrc.analyze(physrc.simulate()), "report.html", export="figures")  # doctest: +SKIP
    """
    path, folder = Path(path), None if export is None else Path(export)
    if kind_of(res):
        note_inputs(files_of(res))
    reserve_report(path, folder, force)
    if kind_of(res) == "recording":
        from physrc.analysis.analyze import analyze

        res = analyze(res)
    if (kind := kind_of(res)) not in KINDS:
        raise PhysrcError(
            f"report needs a result, not a {kind or type(res).__name__}. Call physrc.analyze first."
        )

    res, table, files = without_folders(res), TABLES.get(path.suffix.lower()), {}
    if table is None or folder is not None:
        page = importlib.import_module(f"physrc.reporting.pages.{kind}").page_of(res)
    if folder is not None:
        exported = [folder / name for name in page.export_names()]
        reserve_outputs(*exported, force=force)
        files = dict(zip(exported, page.exports(), strict=True))
    files[path] = (page.html() if table is None else table(res)).encode(errors="replace")
    for file, content in files.items():
        with writing(file, force) as scratch:
            scratch.write_bytes(content)
    return path


def reserve_report(path: Path, folder: Path | None, force: bool) -> None:
    """Refuse before the work starts. Which figures there are is known only after it."""
    check_suffix(path)
    if folder is not None:
        make_folder(folder)
        reserve_outputs(*(folder / name for name in TABLE_NAMES), force=force)
    reserve_outputs(path, force=force)


def check_suffix(path: Path) -> None:
    if path.suffix.lower() not in (*PAGE_SUFFIXES, *TABLES):
        raise PhysrcError(
            f"A report cannot be a {path.suffix} file. Name it .html (a browser prints that to PDF), or .csv "
            "or .tex for the table alone."
        )
