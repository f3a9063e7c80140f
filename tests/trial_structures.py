"""Two residual structures that lmmcheck lacks, each written as docs/architecture.md describes."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import toeplitz

from lmmcheck.model import STRUCTURES, Structure
from lmmcheck.oracle import TEXTBOOK_MATRICES


@dataclass(frozen=True)
class MovingAverageStructure(Structure):
    """Rows one step apart have correlation θ / (1 + θ²), and others none."""

    name = "trial_ma1"
    parameter_names = ("theta",)

    def compute_correlations(self, parameters, first_times, second_times):
        (theta,) = parameters
        return np.where(abs(first_times - second_times) == 1, theta / (1 + theta**2), 0.0)


def build_moving_average_matrix(rho, times):
    """From e[t] = u[t] + θ u[t − 1]."""
    steps = np.arange(times.min() - 1, times.max() + 1)
    loadings = (times[:, None] == steps) + rho[0] * (times[:, None] - 1 == steps)
    return loadings @ loadings.T / (1 + rho[0] ** 2)


@dataclass(frozen=True)
class ToeplitzStructure(Structure):
    """One correlation for each lag up to the longest in the data."""

    name = "trial_toep"
    max_lag: int = 1

    @property
    def parameter_names(self):
        return tuple(f"rho{lag}" for lag in range(1, self.max_lag + 1))

    def with_times(self, times):
        return replace(self, max_lag=int(np.ptp(times)))

    def compute_correlations(self, parameters, first_times, second_times):
        lags = abs(first_times - second_times)
        return sum(rho * (lags == lag) for lag, rho in enumerate(parameters, start=1))


def build_toeplitz_matrix(rho, times):
    indices = (times - times.min()).astype(int)
    return toeplitz([1, *rho])[np.ix_(indices, indices)]


def register_structure(monkeypatch, structure, build_textbook_matrix):
    monkeypatch.setitem(STRUCTURES, structure.name, structure)
    monkeypatch.setitem(TEXTBOOK_MATRICES, structure.name, build_textbook_matrix)


def register_trial_structures(monkeypatch):
    register_structure(monkeypatch, MovingAverageStructure(), build_moving_average_matrix)
    register_structure(monkeypatch, ToeplitzStructure(), build_toeplitz_matrix)
