"""A method's model and estimands, coded on a batch of replicates."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from lmmcheck.array_types import FloatArray
from lmmcheck.model.coding.builder import Coding
from lmmcheck.model.model_matrices import Grouping

RatioTestKind = Literal["lrt", "lrt-mixture"]
VarianceScale = Literal["log", "sd", "variance"]


@dataclass(frozen=True)
class CodedContrast:
    """The contrast vectors · β + offsets."""

    vectors: FloatArray  # (replicates or 1, contrast rows, coefficients)
    offsets: FloatArray  # (replicates or 1, contrast rows)


@dataclass(frozen=True)
class CodedVariance:
    """A sum of variances. Positions index the diagonal of each G, then the residual variances."""

    positions: tuple[int, ...]
    effects: tuple[tuple[int, int], ...]  # `positions` as (term, effect); empty for the residual
    total_positions: tuple[int, ...] | None = None  # the denominator of an ICC


@dataclass(frozen=True)
class CodedMethod:
    coding: Coding
    cluster: Grouping | None
    single_names: tuple[str, ...]  # the contrasts that are neither joint tests nor variances
    single_contrasts: CodedContrast  # one row for each of `single_names`
    joint_contrasts: Mapping[str, CodedContrast]
    variances: Mapping[str, CodedVariance | None]  # None if the model lacks the parameter
