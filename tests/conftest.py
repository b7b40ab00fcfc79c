import gc
import io
import logging
import os
import subprocess
import sys
import warnings
from contextlib import ExitStack
from pathlib import Path

import pytest
from threadpoolctl import threadpool_limits
from wine import UNDER_WINE

ROOT = Path(__file__).parents[1]

if UNDER_WINE:
    # On Windows pyplot opens Tk windows, and Tk does not start here.
    import matplotlib

    matplotlib.use("agg")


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
    """Run `physrc` in an empty folder, within this process, for its exit status and what it prints."""
    from physrc.cli.main import main

    def run(*arguments):
        words = ["physrc", *map(str, arguments)]
        out, err = (io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True) for _ in range(2))
        logger, handler, status = logging.getLogger("physrc"), logging.StreamHandler(err), 0
        with ExitStack() as undo:
            patch = undo.enter_context(pytest.MonkeyPatch.context())
            patch.chdir(tmp_path)
            for name, value in {"argv": words, "stdout": out, "stderr": err}.items():
                patch.setattr(sys, name, value)
            # pytest would keep notes and warnings from standard error, where a user sees them.
            logger.addHandler(handler)
            undo.callback(logger.removeHandler, handler)
            undo.enter_context(warnings.catch_warnings())
            warnings.showwarning = lambda *warning: err.write(warnings.formatwarning(*warning[:4]))
            for hidden in (DeprecationWarning, PendingDeprecationWarning, ResourceWarning):
                warnings.simplefilter("ignore", hidden)
            undo.callback(gc.set_threshold, *gc.get_threshold())
            try:
                main()
            except SystemExit as end:
                status = end.code or 0
        printed = (stream.buffer.getvalue().decode().replace(os.linesep, "\n") for stream in (out, err))
        return subprocess.CompletedProcess(words, status, *printed)

    return run


@pytest.fixture
def cli_process(tmp_path):
    """As `cli`, in a process of its own: for what depends on the environment, on signals or on start-up."""

    def run(*arguments):
        command = [sys.executable, "-m", "physrc", *map(str, arguments)]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, encoding="utf-8", timeout=300)

    return run
