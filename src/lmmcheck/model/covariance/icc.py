"""The intraclass correlation: the one definition that fits, studies and claims use.

A row's variance is Σ z'Gz over the random terms, plus its residual variance. The ICC of a grouping
factor is the proportion that the factor's terms contribute. It depends on the row through z and the
residual stratum, so it is defined for each level of the categorical variables behind those. A
column of Z that still varies within a level is a slope, and is taken at zero. Weights are taken at
one.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass

import numpy as np

from lmmcheck.array_types import BoolArray, FloatArray, IntArray
from lmmcheck.data import Factor, as_factor, cross_factors
from lmmcheck.language import Call, Node, get_factor_name, list_variables
from lmmcheck.model.coding.builder import Coding
from lmmcheck.model.coding.variables import format_group_name
from lmmcheck.model.model_matrices import ModelMatrices, Variances
from lmmcheck.model.rank import is_constant_within


@dataclass(frozen=True)
class IccDesign:
    """The levels at which a model's ICCs are defined. There is one if they are the same in all."""

    model: ModelMatrices
    by: str | None  # the variables that define the levels, such as "arm" or "arm:visit"
    levels: tuple[str, ...]  # ("",) if `by` is None
    codes: IntArray  # (replicates or 1, rows): the level of each row, and -1 for an unused row
    effects: tuple[FloatArray, ...]  # z of each random term, with slopes at zero: (levels, effects)
    strata: IntArray  # (levels,): indices into Variances.residual
    has_slopes: bool

    @property
    def groups(self) -> tuple[str, ...]:
        """The grouping factors that have an ICC. Slopes alone give none."""
        return tuple(self.get_partitions())

    def get_partitions(self) -> dict[str, tuple[IntArray, BoolArray]]:
        """Return each grouping factor's codes, and the rows to which its terms add variance."""
        partitions: dict[str, tuple[IntArray, BoolArray]] = {}
        for term, z in zip(self.model.random_terms, self.effects, strict=True):
            if z.any():
                is_active = np.asarray(np.isin(self.codes, z.nonzero()[0]).any(axis=0))
                if term.group.name in partitions:
                    is_active |= partitions[term.group.name][1]
                partitions[term.group.name] = term.group.codes, is_active
        residual = self.model.residual_term
        if residual.structure.is_exchangeable and residual.group:
            codes = residual.group.codes
            partitions[residual.group.name] = codes, np.ones(len(codes), dtype=bool)
        return partitions

    def compute_variance_proportion(
        self, variances: Variances, groups: Collection[str]
    ) -> FloatArray:
        """Compute the proportion of a row's variance that is due to `groups`.

        Parameters
        ----------
        variances : Variances
            Of one fit, or of a batch.
        groups : collection of str
            Names from `self.groups`.

        Returns
        -------
        ndarray
            (levels,), or (batch, levels).
        """
        total = variances.residual[..., self.strata]
        components: dict[str, FloatArray] = defaultdict(lambda: np.zeros(()))
        residual = self.model.residual_term
        if residual.structure.is_exchangeable and residual.group:
            # Compound symmetry is a random intercept whose variance may be negative.
            components[residual.group.name] = np.asarray(variances.correlation)[..., None] * total
        for term, z, g in zip(self.model.random_terms, self.effects, variances.random, strict=True):
            component = np.maximum(np.einsum("li,...ij,lj->...l", z, g, z), 0)
            components[term.group.name] = components[term.group.name] + component
            total = total + component
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.asarray(sum(components[group] for group in groups) / total)

    def compute_correlation(self, variances: Variances, group: str) -> FloatArray:
        """Compute the variance proportion of `group` and of the factors that it is nested in."""
        partitions = self.get_partitions()
        codes, is_active = partitions[group]
        enclosing_groups = [
            name
            for name, (outer_codes, _) in partitions.items()
            if is_constant_within(outer_codes[is_active], codes[is_active])
        ]
        return self.compute_variance_proportion(variances, enclosing_groups)


def build_icc_design(coding: Coding) -> IccDesign:
    """Find the levels by which the ICCs of a coded model, or of a batch of them, can differ."""
    model = coding.model
    nodes, cells = _cross_categorical_variables(coding)
    replicate_count = max([len(cells.codes), *(len(term.z) for term in model.random_terms)])
    is_used = coding.variables.is_used
    if replicate_count == 1:
        is_used = np.asarray(is_used.any(axis=0, keepdims=True))
    shape = replicate_count, is_used.shape[1]
    replicate_indices, row_indices = np.nonzero(np.broadcast_to(is_used, shape))
    used_cells, first_indices, level_codes = np.unique(
        np.broadcast_to(cells.codes, shape)[replicate_indices, row_indices],
        return_index=True,
        return_inverse=True,
    )
    effects, has_slopes = [], False
    for term in model.random_terms:
        z = np.broadcast_to(term.z.swapaxes(0, 1), (len(term.names), *shape))
        z = z[:, replicate_indices, row_indices]
        is_slope = (z != z[:, first_indices[level_codes]]).any(axis=1)
        effects.append(np.where(is_slope, 0.0, z[:, first_indices].T))
        has_slopes |= bool(is_slope.any())
    strata = np.zeros(len(used_cells), dtype=np.intp)
    if model.residual_term.strata:
        strata = model.residual_term.strata.codes[row_indices[first_indices]]
    codes = np.full(shape, -1)
    if all((array == array[0]).all() for array in (strata, *effects)):
        codes[replicate_indices, row_indices] = 0
        first_effects = tuple(z[:1] for z in effects)
        return IccDesign(model, None, ("",), codes, first_effects, strata[:1], has_slopes)
    codes[replicate_indices, row_indices] = level_codes
    levels = tuple(cells.levels[cell] for cell in used_cells)
    by = ":".join(map(_format_variable, nodes))
    return IccDesign(model, by, levels, codes, tuple(effects), strata, has_slopes)


def build_icc_record(coding: Coding, variances: Variances) -> dict[str, dict[str, object]]:
    """Build the fit record's `icc` field. An ICC that differs by level has no single value."""
    design = build_icc_design(coding)
    record: dict[str, dict[str, object]] = {}
    for group in design.groups:
        proportions = design.compute_variance_proportion(variances, [group]).tolist()
        correlations = design.compute_correlation(variances, group).tolist()
        entries: dict[str, dict[str, object]] = {
            level: {"share": proportion, "correlation": correlation}
            for level, proportion, correlation in zip(
                design.levels, proportions, correlations, strict=True
            )
        }
        if design.by is None:
            record[group] = entries[""]
        else:
            record[group] = {"share": None, "correlation": None, "by": design.by, "levels": entries}
    return record


def _cross_categorical_variables(coding: Coding) -> tuple[list[Node], Factor]:
    """Cross the strata, factors and 0/1 variables, except those that divide no level further."""
    nodes: list[Node] = []
    factors: list[Factor] = []
    cells = Factor(np.zeros((1, 1), dtype=np.intp), ("",))
    # Sorted, so that the levels do not depend on the order of the formula's terms.
    for node in sorted(_find_categorical_variables(coding), key=_format_variable):
        factor = as_factor(coding.variables.get_value(node))
        refined = cross_factors([*factors, factor])
        if len(refined.levels) > len(cells.levels):
            nodes, factors, cells = [*nodes, node], [*factors, factor], refined
    return nodes, cells


def _find_categorical_variables(coding: Coding) -> Iterator[Node]:
    if coding.spec.strata:
        yield coding.spec.strata
    for term in coding.spec.formula.random:
        for node in list_variables(term.effects):
            column = coding.variables.get_value(node)
            if isinstance(node, Call) and node.function == "dummy" and node.arguments:
                yield node.arguments[0]
            elif isinstance(column, Factor) or np.isin(column, (0, 1)).all():
                yield node


def _format_variable(node: Node) -> str:
    return get_factor_name(node) or format_group_name((node,))
