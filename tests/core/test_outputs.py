"""No output replaces an input or another writer's file, and a failure to write loses nothing."""

import json
import os
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import matplotlib
import numpy as np
import pytest
from click.testing import CliRunner

import physrc
from physrc import PhysrcError
from physrc.cli.main import physrc as commands
from physrc.core.locks import claim_file, is_being_written
from physrc.core.writing import writing
from physrc.io.waveforms import write_stimulus

FONT_CACHE = matplotlib.get_cachedir()
posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX links or permissions")


def run(line):
    return CliRunner().invoke(commands, line.split(), catch_exceptions=False)


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    folder, recording = tmp_path_factory.mktemp("lab"), physrc.simulate(3, 300)
    (folder / "runs").mkdir()
    for name in ("run.nc", "other.nc", "runs/gain1.nc", "runs/gain2.nc"):
        recording.to_netcdf(folder / name)
    for name in ("states.csv", "quiet.csv", "runs/table.csv"):
        recording.states.to_pandas().to_csv(folder / name, index=False)
    np.savetxt(folder / "drive.csv", recording.input)
    np.savetxt(folder / "mask.csv", [1, -1, 1])
    (folder / "places.csv").write_text("file,gain\nrun.nc,1\nother.nc,2\n")
    write_stimulus(folder / "wave.csv", recording.input, rate=10)
    physrc.analyze(physrc.load(folder / "states.csv", input=folder / "drive.csv")).to_netcdf(
        folder / "res.nc"
    )
    return folder


@pytest.fixture
def lab(originals, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(originals, tmp_path / "lab"))
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, os.getcwd())
    return Path.cwd()


@pytest.fixture
def _no_work(monkeypatch):
    for name in ("analyze", "simulate", "sweep"):
        monkeypatch.setattr(physrc, name, lambda *_, **__: pytest.fail("The work started."))


@pytest.mark.parametrize("force", ["", "--force"])
@pytest.mark.parametrize(
    "line",
    [
        "analyze run.nc -o run.nc",
        "analyze run.nc -o runs/../run.nc",
        "analyze ~/run.nc -o ./run.nc",
        "analyze run.nc -o ~/run.nc",
        "analyze runs -o runs/gain2.nc",
        "analyze runs/gain*.nc -o runs/gain1.nc",
        "analyze states.csv --input drive.csv --report drive.csv",
        "analyze states.csv --input drive.csv:column_1 -o drive.csv",
        "analyze run.nc --noise quiet.csv --report quiet.csv",
        "analyze states.csv --mask mask.csv --report mask.csv",
        "analyze states.csv --stimulus wave.json -o wave.json",
        "analyze wave.csv -o wave.json",
        "analyze states.csv --dark quiet.csv -o quiet.csv",
        "predict res.nc -o res.nc",
        "tasks run.nc --target drive.csv --report drive.csv",
        "compare run.nc other.nc -o other.nc",
        "compare run.nc --control other.nc -o other.nc",
        "sweep runs/gain*.nc -o runs/gain1.nc",
        "sweep --table places.csv --report places.csv",
        "report states.csv --input drive.csv -o states.csv",
        "report runs/table.csv --input drive.csv --export runs",
        "stimulus --input drive.csv -o drive.csv",
        "stimulus --mask mask.csv -o mask.csv",
    ],
)
def test_no_command_replaces_what_it_reads(lab, line, force):
    before = contents()
    with pytest.raises(PhysrcError, match="is one of the inputs"):
        run(f"{line} {force}")
    assert contents() == before


@pytest.mark.parametrize(
    "source", ["--table places.csv -o other.nc", "--pattern runs/gain{g}.nc -o runs/gain1.nc"]
)
def test_a_sweep_keeps_the_files_that_it_finds_itself(lab, source):
    before = contents()
    with pytest.raises(PhysrcError, match="is one of the inputs"):
        run(f"sweep {source} --force")
    assert contents() == before


@posix
@pytest.mark.parametrize("link", [os.symlink, os.link])
@pytest.mark.parametrize("line", ["analyze run.nc -o link.nc --force", "analyze link.nc -o run.nc --force"])
def test_a_link_is_the_same_file(lab, link, line):
    link("run.nc", "link.nc")
    with pytest.raises(PhysrcError, match="is one of the inputs"):
        run(line)


def test_a_report_keeps_the_files_that_its_result_came_from(lab):
    result = physrc.analyze(physrc.load("runs/table.csv", input="drive.csv"), noise="quiet.csv")
    before = contents()
    for path, export in [
        ("runs/table.csv", None),
        ("drive.csv", None),
        ("quiet.csv", None),
        ("a.html", "runs"),
    ]:
        with pytest.raises(PhysrcError, match="is one of the inputs"):
            physrc.report(result, lab / path, export=export, force=True)
    assert contents() == before


@pytest.mark.usefixtures("_no_work")
@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("analyze run.nc -o a.html --report ./a.html", "Two outputs"),
        ("sweep runs -o a.nc --checkpoint a.nc", "Two outputs"),
        ("analyze run.nc -o absent/a.nc", "does not exist"),
        ("analyze run.nc -o runs", "is a folder"),
        ("analyze run.nc --report a.pdf", "cannot be a .pdf"),
        ("report run.nc --export run.nc/figures", "Cannot create"),
        pytest.param(f"simulate -o {'long' * 70}.nc", "Cannot write", marks=posix, id="long name"),
        pytest.param("simulate -o pipe", "pipe or a device", marks=posix),
    ],
)
def test_an_output_that_cannot_be_written_is_refused_before_the_work(lab, line, cause):
    if hasattr(os, "mkfifo"):
        os.mkfifo("pipe")
    before = contents()
    with pytest.raises(PhysrcError, match=cause):
        run(f"{line} --force")
    assert contents() == before


def test_force_replaces_an_older_output_and_leaves_nothing_else(lab):
    before = contents()
    run("analyze run.nc -o res.nc --force")
    after = contents()
    assert after.keys() == before.keys()
    assert [path.name for path in after if after[path] != before[path]] == ["res.nc"]


@pytest.mark.usefixtures("_no_work")
@pytest.mark.parametrize("name", ["other.nc", "new.nc"])
def test_a_run_in_progress_is_not_replaced(lab, name):
    claim = claim_file(lab / name)
    for line in ("simulate", "analyze run.nc", "sweep runs"):
        with pytest.raises(PhysrcError, match="Another run is writing"):
            run(f"{line} -o {name} --force")
    assert is_being_written(Path(name))
    claim.release()
    assert not is_being_written(Path(name))


@pytest.mark.parametrize("seconds_apart", [0, 0.01])
def test_of_several_writers_of_a_new_file_one_succeeds(tmp_path, seconds_apart):
    start = threading.Barrier(4)

    def write(number):
        start.wait()
        threading.Event().wait(number * seconds_apart)
        try:
            with writing(tmp_path / "new", force=False) as scratch:
                scratch.write_text(str(number))
        except PhysrcError:
            return ""
        return str(number)

    with ThreadPoolExecutor(4) as pool:
        assert "".join(pool.map(write, range(4))) == (tmp_path / "new").read_text()


def test_a_file_that_another_program_makes_meanwhile_is_kept(tmp_path):
    def write():
        with writing(tmp_path / "new", force=False) as scratch:
            scratch.write_text("ours")
            (tmp_path / "new").write_text("theirs")

    with pytest.raises(PhysrcError, match="exists"):
        write()
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"new": "theirs"}


@posix
def test_an_output_has_the_permissions_of_any_new_file_or_of_the_one_it_replaces(tmp_path):
    (tmp_path / "plain").touch()
    (tmp_path / "private").touch(0o600)
    for name in ("new", "private"):
        with writing(tmp_path / name, force=True) as scratch:
            assert scratch.parent == tmp_path
            scratch.touch()
    assert (tmp_path / "new").stat().st_mode == (tmp_path / "plain").stat().st_mode
    assert (tmp_path / "private").stat().st_mode & 0o777 == 0o600


@posix
@pytest.mark.parametrize("option", ["-o res.nc", "--report old.html"])
def test_a_full_disk_is_one_line_and_the_answer_is_still_printed(lab, option):
    import resource

    Path("old.html").write_text("old")
    before = contents()
    done = subprocess.run(
        [sys.executable, "-m", "physrc", "analyze", "run.nc", "--json", "--force", *option.split()],
        capture_output=True,
        text=True,
        env={**os.environ, "MPLCONFIGDIR": FONT_CACHE},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000)),
    )
    assert (done.returncode, done.stderr) == (
        1,
        f"physrc: Cannot write {option.split()[1]}: File too large.\n",
    )
    assert 0 < json.loads(done.stdout)["total_capacity"] <= 3
    assert contents() == before
