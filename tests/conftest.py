import os
import subprocess
import sys
from pathlib import Path

import pytest
from threadpoolctl import threadpool_limits

ROOT = Path(__file__).parents[1]


@pytest.fixture(scope="session", autouse=True)
def _one_thread_per_worker():
    """Tests run side by side, where competing BLAS threads only slow each other."""
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    with threadpool_limits(1):
        yield


@pytest.fixture(scope="session")
def shared():
    """Find a folder of real files beside the repository: "data", "experiments" or "stored"."""

    def find(name):
        folder = ROOT.parent / "shared" / name
        if not folder.is_dir():
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{folder} is absent")
        return folder

    return find


@pytest.fixture(scope="session")
def shared_data(shared):
    return shared("data")


@pytest.fixture(scope="session")
def sample_data():
    return ROOT / "sample_data"


@pytest.fixture
def cli(tmp_path):
    """Run `physrc` as a user would, in an empty folder."""

    def run(*arguments):
        command = [sys.executable, "-m", "physrc", *map(str, arguments)]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, encoding="utf-8", timeout=300)

    return run
