"""A spatial light modulator and a camera, through slmsuite."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from physrc.core.errors import PhysrcError, check_number
from physrc.core.recording import real_array
from physrc_drivers.adapters import CustomDigitiser, CustomSource


def modulator_and_camera(
    slm: Any, camera: Any, pattern: ArrayLike, *, background: ArrayLike = 0.0, binning: int = 1
) -> tuple[CustomSource, CustomDigitiser]:
    """The modulator shows background + level × pattern, in radians, and the camera's pixels are the nodes.

    Parameters
    ----------
    slm : slmsuite.hardware.slms.slm.SLM
        Any of slmsuite's modulators. Each level waits for its `settle_time_s`.
    camera : slmsuite.hardware.cameras.camera.Camera
        Any of its cameras, with the exposure and the window already set.
    pattern : array_like
        How much of the level each of the modulator's pixels gets.
    background : array_like
        A phase that is always shown, such as a grating.
    binning : int
        Squares of so many pixels a side are averaged into one node. Pixels left over are dropped.

    Returns
    -------
    source : CustomSource
        In "rad", so the rig needs `limits.level`.
    digitiser : CustomDigitiser

    Examples
    --------
    >>> source, digitiser = modulator_and_camera(slm, camera, pattern, binning=8)  # doctest: +SKIP
    """
    # slmsuite would show whole numbers as grey levels, not as radians.
    weights, fixed = real_array(pattern, "pattern"), real_array(background, "background")
    if weights.shape != tuple(slm.shape) or fixed.shape not in ((), weights.shape):
        raise PhysrcError(f"pattern and background must have the modulator's shape, {tuple(slm.shape)}.")
    check_number("binning", binning, 1, min(camera.shape[:2]), whole=True)

    def read() -> np.ndarray:
        # A camera that runs freely holds frames from before this level.
        camera.flush()
        frame = np.asarray(camera.get_image(), float)
        rows, columns = (length // binning for length in frame.shape)
        squares = frame[: rows * binning, : columns * binning].reshape(rows, binning, -1, binning)
        # An average would hide a saturated pixel, and its nonlinearity would pass for the device's.
        digitiser.clipped = (squares >= camera.bitresolution - 1).any((1, 3)).ravel()
        return squares.mean((1, 3))

    source = CustomSource(
        set_level=lambda level: slm.set_phase(fixed + level * weights, settle=True),
        reconnect=lambda: None,
        units="rad",
        identity=f"slmsuite {type(slm).__name__} {slm.name}",
    )
    identity = f"slmsuite {type(camera).__name__} {camera.name}"
    digitiser = CustomDigitiser(read, reconnect=camera.flush, units="counts", identity=identity)
    return source, digitiser
