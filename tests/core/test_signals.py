"""A command that is interrupted ends, and leaves no file or process behind."""

import signal
import subprocess
import sys
import time

import pytest

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="sends POSIX signals")

# Stands for a library that swallows the exception, or waits for ever on a lock that it left held.
STUCK_WRITER = """
import signal, time
import physrc.io.netcdf_files
from physrc.cli.main import main

def write(dataset, path):
    path.write_bytes(b"half")
    try:
        print(flush=True)
        time.sleep(100)
    finally:
        time.sleep({stuck})

signal.signal(signal.SIGINT, signal.default_int_handler)
physrc.io.netcdf_files.write_dataset = write
main()
"""


@pytest.mark.parametrize(("name", "stuck"), [("SIGINT", 100), ("SIGTERM", 0)])
def test_an_interrupted_write_keeps_the_old_file_and_leaves_no_other(tmp_path, name, stuck):
    (tmp_path / "run.nc").write_text("old")
    words = ["-c", STUCK_WRITER.format(stuck=stuck), "simulate", "--steps", "100", "-o", "run.nc", "--force"]
    with subprocess.Popen([sys.executable, *words], cwd=tmp_path, stdout=subprocess.PIPE) as process:
        try:
            process.stdout.readline()
            process.send_signal(number := getattr(signal, name))
            assert process.wait(60) == 128 + number
        finally:
            process.kill()
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"run.nc": "old"}


@pytest.mark.parametrize("name", ["SIGTERM", "SIGKILL"])
def test_workers_end_with_their_sweep(tmp_path, name):
    words = ["sweep", "--grid", "spectral_radius=0.1:1:5000", "--set", "nodes=3", "--set", "steps=500"]
    command = [sys.executable, "-m", "physrc", *words, "--workers", "2", "-o", "sweep.nc"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        try:
            while process.poll() is None and not (tmp_path / "sweep.nc.checkpoint").exists():
                time.sleep(0.05)
            process.send_signal(getattr(signal, name))
            # Every worker holds the pipes, so they close only once the last has ended.
            _, said = process.communicate(timeout=60)
        finally:
            process.kill()
    if name == "SIGTERM":
        assert (process.returncode, said) == (143, b"")
        assert [path.name for path in tmp_path.iterdir()] == ["sweep.nc.checkpoint"]
    else:
        assert process.returncode == -signal.SIGKILL
