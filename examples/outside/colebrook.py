"""Solves Colebrook's equation in a bracket that is too narrow for very smooth pipes and very fast flow."""

from math import log10, sqrt

from scipy.optimize import brentq


def friction_factor(reynolds, roughness):
    def residual(friction):
        return 1 / sqrt(friction) + 2 * log10(roughness / 3.7 + 2.51 / (reynolds * sqrt(friction)))

    return brentq(residual, 0.008, 0.1)
