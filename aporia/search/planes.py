"""Local planes through samples, by least squares."""

import numpy as np

from aporia.execute.executor import Floats


def fit_planes(design: Floats, values: Floats, ridge: float, prior: Floats | float = 0.0) -> Floats:
    """The coefficients, pulled towards `prior` where the rows leave them open. Leading axes are separate fits."""
    across = design.swapaxes(-1, -2)
    pulls = (across @ values[..., None])[..., 0] + ridge * prior
    return np.linalg.solve(across @ design + ridge * np.eye(design.shape[-1]), pulls[..., None])[..., 0].astype(float)
