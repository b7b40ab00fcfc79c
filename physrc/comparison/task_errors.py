"""A task as the measure of a comparison: every system's held-out error, and who is ahead."""

from collections.abc import Sequence

import numpy as np
import xarray as xr

from physrc.core.conventions import CLEAR_DIFFERENCE

Errors = Sequence[tuple[float, float]]


def with_task_errors(table: xr.Dataset, errors: Errors, with_least_noise: Errors = ()) -> xr.Dataset:
    """`errors` are each system's NMSE and standard error. `with_least_noise` are the two ESNs' again."""
    nmse, stderr = np.transpose(errors)
    least = nmse.copy()
    least[1 : 1 + len(with_least_noise)] = [value for value, _ in with_least_noise]
    margin = CLEAR_DIFFERENCE * np.hypot(stderr, stderr[0])
    # Where the noise is only bracketed, a verdict must hold at both ends.
    ahead, behind = nmse[0] < np.minimum(nmse, least) - margin, nmse[0] > np.maximum(nmse, least) + margin
    words = np.select([ahead, behind], ["ahead", "behind"], "indistinguishable").astype(object)
    words[0] = ""
    variables = {"nmse": nmse, "nmse_stderr": stderr, "task_verdict": words}
    variables |= {"nmse_least_noise": least} if with_least_noise else {}
    return table.assign({name: ("system", values) for name, values in variables.items()})
