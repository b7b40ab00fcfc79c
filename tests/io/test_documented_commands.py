"""Every command in the tables of docs/files.md ends in a result or a reasoned refusal."""

import json
import re
import shlex
from pathlib import Path

import pytest
from click.testing import CliRunner

from physrc import PhysrcError
from physrc.cli.analysis import analyze as command

ROOT = Path(__file__).parents[2]
LINES = re.findall(r"\| `physrc analyze (.*)` \|", (ROOT / "docs" / "files.md").read_text(encoding="utf-8"))
# These have more nodes than steps, or an input that is all but a sine.
MAY_BE_REFUSED = ("skyrmion", "enzymatic", "nanowire/837")


@pytest.mark.parametrize("line", LINES, ids=lambda line: line.split()[0])
def test_a_documented_command_works(request, monkeypatch, line):
    monkeypatch.chdir(ROOT if line.startswith("sample_data") else request.getfixturevalue("shared_data"))
    run = CliRunner().invoke(command, [*shlex.split(line), "--json"])
    if isinstance(run.exception, PhysrcError) and line.startswith(MAY_BE_REFUSED):
        assert re.search("steps|input", str(run.exception))
    else:
        assert run.exception is None
        assert min(json.loads(run.stdout)["capacity"]) >= 0


def test_every_real_reservoir_has_a_command(shared_data):
    folders = {path.name for path in shared_data.iterdir() if path.is_dir()} - {"formats"}
    assert folders <= {re.split("[/ ]", line)[0] for line in LINES}
