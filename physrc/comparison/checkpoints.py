"""The finished points of a sweep, a line of JSON each, so that an interruption loses none."""

import json
from contextlib import suppress
from pathlib import Path

from physrc.comparison.stacks import Row
from physrc.core.errors import PhysrcError
from physrc.core.writing import PathLike, check_output

HEADER = b'{"physrc_kind": "checkpoint", "physrc_format": 1}'


class Checkpoint:
    """Rows by key. With no path they are kept in memory alone."""

    def __init__(self, path: PathLike | None) -> None:
        self.path = None if path is None else Path(path)
        self.rows: dict[str, Row] = {}
        if self.path is None:
            return
        check_output(self.path, force=True)
        if not self.path.exists() or not self.path.stat().st_size:
            return
        with self.path.open("rb") as file:
            if file.read(len(HEADER)) != HEADER:
                raise PhysrcError(f"{path} exists and is not the checkpoint of a sweep. Choose another name.")
            for line in file:
                # An interruption may have cut a line short.
                with suppress(ValueError, TypeError):
                    key, row = json.loads(line)
                    self.rows[key] = row

    def add(self, key: str, row: Row) -> None:
        """A failure is not written down, so the next run tries again."""
        self.rows[key] = row
        if self.path is not None and "error" not in row:
            with self.path.open("ab") as file:
                file.write((b"" if file.tell() else HEADER) + b"\n" + json.dumps([key, row]).encode())
