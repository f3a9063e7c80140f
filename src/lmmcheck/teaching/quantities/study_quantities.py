"""The quantities of a study that follow exactly from its design and its truth."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from lmmcheck.array_types import BoolArray, FloatArray, IntArray
from lmmcheck.data import Column
from lmmcheck.errors import InputError
from lmmcheck.generation import DataProcess, Scenario, UnitIndex, get_column_array
from lmmcheck.language import Node, format_expression
from lmmcheck.size_limits import (
    MAX_DENSE_COVARIANCE_ROW_COUNT,
    MAX_ORTHANT_DIMENSION,
    check_size_limit,
)
from lmmcheck.study import MEASURES, ExactMeasureCache, Study
from lmmcheck.teaching.errors import NotConstantError, UndecidedError
from lmmcheck.teaching.quantities.arguments import CallArguments, get_label, resolve_name
from lmmcheck.teaching.quantities.orthant_probability import compute_same_sign_probability

# A smaller relative difference is rounding error.
ROUNDING_TOLERANCE = 1e-9


class StudyQuantities:
    """The quantities of one scenario: the parameters of `study`, overridden by `values`."""

    def __init__(self, study: Study, values: Mapping[str, float]) -> None:
        first = study.scenarios[0]
        for name in first.values:
            is_varying = len({scenario.values[name] for scenario in study.scenarios}) > 1
            if is_varying and name not in values:
                raise InputError(
                    f"The study has several values of {name!r}. Set one in 'given', or a range in "
                    "'for_all'."
                )
        settings = {name: values.get(name, setting) for name, setting in first.settings.items()}
        self.study = replace(study, scenarios=(Scenario(settings, values),))
        self.process = DataProcess(self.study, self.study.scenarios[0])
        self._exact_measures = ExactMeasureCache(self.process)

    @property
    def fixed_parameters(self) -> dict[str, Column]:
        """The parameters that are not drawn in each replicate."""
        columns = self.process.probe_batch.scope.parameters.items()
        return {name: column for name, column in columns if len(get_column_array(column)) == 1}

    def resolve_measure_arguments(self, arguments: CallArguments) -> tuple[str, str, float]:
        """Return the method, the contrast and the alpha of a measure."""
        arguments, alpha_node = arguments.split_keyword("alpha")
        method_node, contrast_node = arguments.bind_parameters("method", "contrast")
        method, alphas = resolve_name("method", method_node, self.study.methods), self.study.alphas
        alpha = alphas[0] if alpha_node is None else arguments.evaluate_number(alpha_node)
        if alpha not in alphas:
            raise InputError(f"The study's 'alpha' lacks {alpha:g}. Add it to the study.")
        contrast = resolve_name("contrast", contrast_node, self.study.select_estimands(method))
        return method, contrast, alpha

    def get_measure(self, arguments: CallArguments, measure: str) -> float:
        method, contrast, alpha = self.resolve_measure_arguments(arguments)
        value = self._exact_measures.get_value(method, contrast, measure, alpha)
        if value is None:
            notes = self._exact_measures.list_notes(method, contrast, measure)
            raise UndecidedError(" ".join([f"{arguments.call_text} has no exact value.", *notes]))
        return value

    def compute_true_value(self, arguments: CallArguments) -> float:
        (node,) = arguments.bind_parameters("contrast")
        contrast = resolve_name("contrast", node, self.study.contrasts)
        values = self.process.compute_true_values(self.process.probe_batch)[contrast]
        if values.size > 1:
            raise UndecidedError(
                f"{arguments.call_text} is drawn anew in each replicate, or is a joint test."
            )
        return float(values.item())

    def get_variance(self, arguments: CallArguments) -> float:
        variances = np.diagonal(self._covariance)
        if row_nodes := arguments.bind_parameters("row", required_count=0):
            return float(variances[arguments.evaluate_index(row_nodes[0], len(variances))])
        return _get_common_value(arguments, variances, "rows")

    def get_covariance(self, arguments: CallArguments) -> float:
        values = self._covariance[self._select_pairs(arguments)]
        return _get_common_value(arguments, values, "pairs of rows", float(self._covariance.max()))

    def get_correlation(self, arguments: CallArguments) -> float:
        values = self._correlation[self._select_pairs(arguments)]
        return _get_common_value(arguments, values, "pairs of rows", 1)

    def compute_same_sign(self, arguments: CallArguments) -> float:
        """Return the probability that a unit's rows are all above, or all below, their means."""
        codes = self._get_unit_codes(*arguments.bind_parameters("unit"))
        correlation = self._correlation
        if not self.process.probe_batch.random_part.is_normal:
            raise UndecidedError(
                f"{arguments.call_text} is exact only for normal effects and errors."
            )
        if np.bincount(codes).max() > MAX_ORTHANT_DIMENSION:
            raise UndecidedError(
                f"{arguments.call_text} is exact for units of up to {MAX_ORTHANT_DIMENSION} rows."
            )
        blocks = (correlation[np.ix_(codes == code, codes == code)] for code in np.unique(codes))
        distinct_blocks = {block.round(12).tobytes(): block for block in blocks}
        # Lazy evaluation stops at the first unit whose probability differs.
        probabilities = map(compute_same_sign_probability, distinct_blocks.values())
        first = next(probabilities)
        for probability in probabilities:
            _get_common_value(arguments, np.array([first, probability]), "units")
        return first

    @cached_property
    def _covariance(self) -> FloatArray:
        """Of the rows before missingness, computed by the code that draws the response."""
        if not self.process.are_shared(self.study.truth.iter_random_expressions()):
            raise UndecidedError("The covariance of the rows differs between replicates.")
        batch = self.process.probe_batch
        check_size_limit(
            batch.table.row_count,
            MAX_DENSE_COVARIANCE_ROW_COUNT,
            "rows in the study's covariance matrix",
            "Use a version of the study with fewer units.",
        )
        return batch.random_part.compute_covariance()[np.ix_(self._row_mask, self._row_mask)]

    @cached_property
    def _correlation(self) -> FloatArray:
        sd = np.sqrt(np.diagonal(self._covariance))
        if not sd.all():
            raise UndecidedError("A row has no variance, and so no correlation and no sign.")
        return np.asarray(self._covariance / np.outer(sd, sd))

    @property
    def _row_mask(self) -> BoolArray:
        return np.asarray(self.process.probe_batch.grid.table.row_mask[0])

    def _get_unit_codes(self, node: Node) -> IntArray:
        codes = UnitIndex.from_table(self.process.probe_batch.grid.table, [get_label(node)]).codes
        if len(codes) > 1:
            raise UndecidedError(f"{format_expression(node)} differs between replicates.")
        return np.asarray(codes[0, self._row_mask])

    def _select_pairs(self, arguments: CallArguments) -> BoolArray:
        """Return the (rows, rows) mask for two row numbers, or for `same` and `different`."""
        call, row_count = arguments.call, len(self._covariance)
        if len(call.arguments) == 2 and not call.keywords:
            i, j = (arguments.evaluate_index(node, row_count) for node in call.arguments)
            return np.outer(np.arange(row_count) == i, np.arange(row_count) == j)
        if call.arguments or not dict(call.keywords).keys() <= {"same", "different"}:
            raise InputError(
                f"{arguments.call_text} has the wrong arguments. Write {call.function}(same = id), "
                "(different = id), both with two columns, or the numbers of two rows."
            )
        mask = ~np.eye(row_count, dtype=bool)
        for keyword, node in call.keywords:
            codes = self._get_unit_codes(node)
            mask &= np.equal.outer(codes, codes) == (keyword == "same")
        if not mask.any():
            raise InputError(f"No two rows satisfy {arguments.call_text}. Change its arguments.")
        return mask


# The exact empirical SE is the true SE, which is its name in a claim.
_MEASURE_NAMES = {"true_se" if name == "empirical_se" else name: name for name in MEASURES}
STUDY_QUANTITIES: dict[str, Callable[[StudyQuantities, CallArguments], float]] = {
    **{
        function: partial(StudyQuantities.get_measure, measure=measure)
        for function, measure in _MEASURE_NAMES.items()
    },
    "true_value": StudyQuantities.compute_true_value,
    "variance": StudyQuantities.get_variance,
    "covariance": StudyQuantities.get_covariance,
    "correlation": StudyQuantities.get_correlation,
    "same_sign": StudyQuantities.compute_same_sign,
}


def _get_common_value(
    arguments: CallArguments, values: FloatArray, element_name: str, scale: float = 0
) -> float:
    """Raise NotConstantError if `values` differ by more than rounding error at `scale`."""
    low, high = float(values.min()), float(values.max())
    tolerance = ROUNDING_TOLERANCE * max(abs(low), abs(high)) + np.finfo(float).eps * 16 * scale
    if high - low > tolerance:
        raise NotConstantError(
            f"{arguments.call_text} differs between {element_name}: {low:.6g} and {high:.6g}."
        )
    return high if low * high > 0 else 0.0
