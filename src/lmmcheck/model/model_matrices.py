"""A model coded as arrays: all that a fitter needs to know.

    y = Xβ + Σ Z b + e,    var(b) = G for each level of a term,    var(e) = R.

The first axis is the replicate, and has length 1 for an array that all replicates share. The last
axis is the row. Every number is finite: a row that a replicate lacks has weight zero.
"""

import math
from dataclasses import dataclass, field
from typing import Literal

from lmmcheck.array_types import FloatArray, IntArray
from lmmcheck.model.structures.base import Structure
from lmmcheck.model.structures.independent import IndependentStructure

DfMethod = Literal["satterthwaite", "kenward-roger", "residual", "normal"]


@dataclass(frozen=True)
class Grouping:
    """A partition of the rows, the same in every replicate. Each level has a row."""

    name: str
    levels: tuple[str, ...]
    codes: IntArray  # (rows,)


@dataclass(frozen=True)
class RandomTerm:
    """Random effects with a free covariance matrix G. `(1 + t || id)` is two of these."""

    group: Grouping
    names: tuple[str, ...]
    z: FloatArray  # (replicates or 1, effects, rows)


@dataclass(frozen=True)
class ResidualTerm:
    """R[j, k] = s[j] s[k] c[j, k] / √(w[j] w[k]), where s² is the variance of a row's stratum.

    Between different rows of one `group`, c is given by `structure`, and otherwise it is zero. If
    the structure is unstructured, the strata are its times.
    """

    structure: Structure = field(default_factory=IndependentStructure)
    group: Grouping | None = None
    time: FloatArray | None = None  # (replicates or 1, rows), for a numeric time scale
    strata: Grouping | None = None

    @property
    def correlation(self) -> str | None:
        """The structure's name as records and requests give it: None for independence."""
        return self.structure.name if self.group else None

    @property
    def stratum_count(self) -> int:
        return len(self.strata.levels) if self.strata else 1

    @property
    def parameter_count(self) -> int:
        return self.structure.count_parameters(self.stratum_count)


@dataclass(frozen=True)
class ModelMatrices:
    y: FloatArray  # (replicates, rows), less any offset
    x: FloatArray  # (replicates or 1, coefficients, rows), aliased columns included
    names: tuple[str, ...]
    weights: FloatArray  # (replicates or 1, rows): precisions
    random_terms: tuple[RandomTerm, ...] = ()
    residual_term: ResidualTerm = ResidualTerm()
    # Terms of the formula that one of `random_terms` spans, and which are therefore not fitted.
    absorbed_terms: tuple[RandomTerm, ...] = ()

    @property
    def absorbed_parameter_count(self) -> int:
        return sum(math.comb(len(term.names) + 1, 2) for term in self.absorbed_terms)


@dataclass(frozen=True)
class Variances:
    """The covariance parameters of a `ModelMatrices`, in the units of the data.

    For a batch, each array has a replicate axis in front of the shape given here.
    """

    random: tuple[FloatArray, ...]  # G of each term: (effects, effects)
    residual: FloatArray  # (strata,), or (1,) if there are none
    # The structure's parameters: () if it has one, else (parameters,). If it is unstructured, the
    # correlation matrix (strata, strata).
    correlation: FloatArray | None = None
