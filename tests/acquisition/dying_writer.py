"""Kill one short run at each point of its writing. Prints each file's name and its acknowledged steps."""

import itertools
import json
import os
import resource
import signal
import sys
from pathlib import Path

from rig_tables import esn_rig

from physrc.acquisition.run import Acquisition
from physrc.acquisition.writer import LOG_BYTES, StreamWriter


def die_at_flush(point):
    """Before and after each flush, which are all the states that the file passes through between writes."""
    points, flush = itertools.count(), StreamWriter._flush

    def maybe_die():
        if next(points) == point:
            os.kill(os.getpid(), signal.SIGKILL)

    StreamWriter._flush = lambda writer: (maybe_die(), flush(writer), maybe_die())


def die_at_byte(size):
    """The system ends the process in the middle of the write that passes this size."""
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


def acknowledged_steps(path, doom, point):
    reading, writing = os.pipe()
    if (child := os.fork()) == 0:
        append = StreamWriter.append
        StreamWriter.append = lambda writer, block: (append(writer, block), os.write(writing, b"."))
        doom(point)
        with Acquisition(esn_rig(source={"noise": 0, "nodes": 3}), path, steps=600) as run:
            run.wait()
        os._exit(0)
    os.close(writing)
    assert os.WIFSIGNALED(os.waitpid(child, 0)[1]), path
    with open(reading, "rb") as pipe:
        return 200 * len(pipe.read())


dooms = [(die_at_flush, point) for point in range(20)]
dooms += [
    (die_at_byte, size) for size in [100, 1000, 100_000, *range(LOG_BYTES + 3000, LOG_BYTES + 26_000, 2301)]
]
names = [f"{doom.__name__}_{point}.nc" for doom, point in dooms]
steps = [acknowledged_steps(Path(sys.argv[1], name), *doom) for name, doom in zip(names, dooms, strict=True)]
print(json.dumps(list(zip(names, steps, strict=True))))
