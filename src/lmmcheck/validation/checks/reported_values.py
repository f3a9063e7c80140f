"""Comparing a field of a program's fit record with the reference's, at the same variances."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from lmmcheck.array_types import FloatArray
from lmmcheck.backends import (
    MalformedValueError,
    MissingFieldError,
    get_field,
    read_g_matrices,
    read_variances,
    to_float_array,
)
from lmmcheck.errors import InputError
from lmmcheck.language import EstimationMethod
from lmmcheck.model import ModelMatrices, RecordFields, Variances, group_term_indices
from lmmcheck.validation.checks.program_conventions import SEMIDEFINITE_PROGRAM, ProgramConventions
from lmmcheck.validation.checks.type3_variants import Type3Variants
from lmmcheck.validation.checks.variance_rounding import perturb_variances
from lmmcheck.validation.comparison import Comparison, FieldPath, NumericValues, Tolerance
from lmmcheck.validation.reference.reference_fit import ReferenceFit, UndeterminedError
from lmmcheck.validation.reference.solution import ReferenceSolution

ReferenceFunction = Callable[[ReferenceFit], NumericValues]

_MAX_REPAIR_STEP_COUNT = 8
# In rounding errors. A variance that is moved to an end of its rounding is two from the other end.
_REPAIR_MARGIN = 2
_MAX_DISTANCE_FROM_MAXIMUM = 0.01  # in deviance


@dataclass(frozen=True)
class Convention:
    """Another accepted definition of a number."""

    name: str
    compute_expected: ReferenceFunction
    check_name: str | None = None  # if set, it applies only if detected in this check
    tolerance: Tolerance | None = None  # if not that of the standard definition


@dataclass(frozen=True)
class ReportedFit:
    """A fit record on its case.

    `rounding` has the shape of the record, and holds the most by which printing can have changed
    each number. A record that comes with it was typed, and may leave out single entries.
    """

    solution: ReferenceSolution
    record: RecordFields
    rounding: RecordFields | None = None
    # The conventions that the program is known to follow in a check, or None if unknown.
    get_conventions: Callable[[str, EstimationMethod], frozenset[str] | None] = (
        lambda check_name, method: None
    )
    # Where the oracle works instead of at the record's own variances.
    optimum: ReferenceFit | None = None
    program: ProgramConventions = SEMIDEFINITE_PROGRAM
    # What each typed F test that comes without its L may be a test of.
    type3_variants: Mapping[str, Type3Variants] = field(default_factory=dict)

    @property
    def model(self) -> ModelMatrices:
        return self.solution.model

    def can_follow(self, check_name: str, convention: str | None = None) -> bool:
        """Whether the program may follow `convention` in `check_name`, or by default any."""
        detected_conventions = self.get_conventions(check_name, self.solution.case.method)
        return detected_conventions is None or (
            convention in detected_conventions if convention else bool(detected_conventions)
        )

    @cached_property
    def fit(self) -> ReferenceFit:
        try:
            return self.optimum or self._evaluate_record(self.record)
        except MalformedValueError:
            # Rounding alone can make V singular, as with a correlation that is printed as 1.000.
            if any(self._evaluate_rounding_ends()):
                raise MissingFieldError("variances with enough digits") from None
            raise

    def _evaluate_record(self, record: RecordFields) -> ReferenceFit:
        is_excerpt = set(record.get("random") or ()) < set(group_term_indices(self.model))
        if self.rounding is not None and is_excerpt:
            raise MissingFieldError("random")
        variances = read_variances(self.model, record)
        if self.rounding is not None:
            errors = read_g_matrices(self.model, self.rounding, record)
            repaired = map(_repair_rounding, variances.random, errors)
            variances = replace(variances, random=tuple(repaired))
        try:
            return self.solution.evaluate_at(
                variances, allows_indefinite_g=self.program.allows_indefinite_g
            )
        except InputError as error:
            cause = str(error).split(". ")[0].rstrip(".")
            raise MalformedValueError(f"The reported variances are impossible: {cause}.") from None

    @cached_property
    def rounding_neighbors(self) -> list[ReferenceFit]:
        """The fit with each printed variance moved to an end of its rounding.

        It is the end that changes the likelihood more: a step across a maximum may change nothing.
        """
        fits = []
        for ends in () if self.optimum else self._evaluate_rounding_ends():
            fits += sorted(ends, key=lambda fit: abs(fit.loglik - self.fit.loglik))[-1:]
        if fits and not self.fit.is_interior and (maximum := self.solution.proposed_maximum):
            # A boundary cuts off the far end, so for 0.000 the only step may be across the maximum.
            with suppress(InputError):
                fits.append(self.solution.evaluate_at(self._clip_to_rounding(maximum.variances)))
        return fits

    def _evaluate_rounding_ends(self) -> Iterator[list[ReferenceFit]]:
        """For each printed variance, the fits at those ends of its rounding that are possible."""
        ends = (perturb_variances(self.record, self.rounding or {}, sign) for sign in (1, -1))
        for records in zip(*ends, strict=True):
            fits = []
            for record in records:
                with suppress(MalformedValueError, MissingFieldError, UndeterminedError):
                    fits.append(self._evaluate_record(record))
            yield fits

    def _clip_to_rounding(self, variances: Variances) -> Variances:
        """The record's variances, with G and ρ as near those of `variances` as rounding allows."""
        typed = self.fit.variances
        errors = read_g_matrices(self.model, self.rounding or {}, self.record)
        terms = zip(variances.random, typed.random, errors, strict=True)
        random = tuple(np.clip(g, center - error, center + error) for g, center, error in terms)
        if (rho := typed.correlation) is not None and variances.correlation is not None:
            structure = self.model.residual_term.structure
            steps = [self.get_rounding("residual_params", n) for n in structure.parameter_names]
            error = structure.to_correlation(np.array(steps)) if steps else 0.0
            rho = np.asarray(np.clip(variances.correlation, rho - error, rho + error))
        return replace(typed, random=random, correlation=rho)

    def compute_curvature_tolerance(self) -> float:
        """Away from a maximum a Hessian depends on the parameters in which it is written.

        The relative difference is of the order of the gradient, which is the distance in SEs. In
        badly conditioned parameters it is ten times that, which is allowed for up to a few percent.
        In large data an SE is small relative to a variance, so the relative distance bounds it too.
        """
        if self.optimum:
            return 0.0
        fit = self.fit
        decrease = fit.predicted_decrease
        if decrease > _MAX_DISTANCE_FROM_MAXIMUM + 2 * self.loglik_rounding:
            raise UndeterminedError(
                "The fit is not at a peak, so its information is not well defined."
            )
        tolerance = 3 * math.sqrt(decrease)
        tolerance = max(tolerance, min(10 * tolerance, 0.04))
        if (maximum := fit.nearest_maximum) is None:
            return tolerance
        # Most of a typed variance's distance is rounding, which `rounding_neighbors` covers.
        factor = 100 if self.rounding is None else 10
        return min(tolerance, factor * _compute_relative_distance(fit.variances, maximum.variances))

    @cached_property
    def loglik_rounding(self) -> float:
        """The most by which printing the variances can have changed the log-likelihood."""
        return sum(abs(fit.loglik - self.fit.loglik) for fit in self.rounding_neighbors)

    def get_rounding(self, *path: str) -> float:
        return float(get_field(self.rounding, path) or 0.0)

    def compare_field(
        self,
        quantity: str,
        path: FieldPath,
        compute_expected: ReferenceFunction,
        *,
        select_values: Callable[[object], Any] | None = None,
        scale: NumericValues | None = None,
        conventions: Sequence[Convention] = (),
        extra_tolerance: float = 0.0,
        tolerance: Tolerance = Tolerance.ESTIMATE,
    ) -> Comparison:
        """The field against the first definition that it meets, or else against `compute_expected`.

        `path` leads to the field, unless `select_values` takes its numbers from a record. `scale`
        defaults to the expected size. `extra_tolerance`, on that scale, is added to the allowance.
        `tolerance` applies where the reference is the optimum.
        """
        select_values = select_values or partial(get_field, path=path)
        if (observed := select_values(self.record)) is None:
            raise MissingFieldError(".".join(path))
        limits = tolerance if self.optimum else Tolerance.RECOMPUTED

        def compare_with_convention(convention: Convention) -> Comparison:
            names, observed_values, expected = self._align_values(
                quantity, observed, convention.compute_expected(self.fit)
            )
            size = np.abs(expected) if scale is None else _select_values(scale, names)
            allowance = extra_tolerance * size + _select_values(select_values(self.rounding), names)
            for fit in self.rounding_neighbors:
                allowance = allowance + np.abs(
                    _select_values(convention.compute_expected(fit), names) - expected
                )
            return Comparison(
                quantity,
                observed=observed_values
                if names is None
                else dict(zip(names, observed_values, strict=True)),
                expected=expected if names is None else dict(zip(names, expected, strict=True)),
                tolerance=convention.tolerance or limits,
                scale=size,
                allowance=allowance,
                convention=convention.name or None,
                fields=(path,) if names is None else tuple((*path, name) for name in names),
            )

        best = compare_with_convention(Convention("", compute_expected))
        for convention in conventions:
            if best.get_max_discrepancy().status == "pass":
                break
            if convention.check_name and not self.can_follow(convention.check_name):
                continue
            try:
                other = compare_with_convention(convention)
            except (MissingFieldError, UndeterminedError):
                continue
            discrepancy = other.get_max_discrepancy()
            is_nearer = (
                discrepancy.status == "imprecise" and best.get_max_discrepancy().status == "fail"
            )
            best = other if discrepancy.status == "pass" or is_nearer else best
        return best

    def _align_values(
        self, quantity: str, observed: Any, expected: NumericValues
    ) -> tuple[list[str] | None, FloatArray, FloatArray]:
        """Omit entries that the program did not compute or the reference leaves undefined."""
        if not isinstance(expected, Mapping):
            numbers = np.asarray(expected, dtype=float)
            if not np.isfinite(numbers).all():
                raise MissingFieldError(quantity)
            observed_values = to_float_array(quantity, observed)
            return (
                None,
                observed_values.reshape(numbers.shape)
                if observed_values.size == 1 == numbers.size
                else observed_values,
                numbers,
            )
        if not isinstance(observed, Mapping):
            if len(expected):
                raise MalformedValueError(
                    f"{quantity} is {observed!r:.60}, and should be given by name."
                )
            observed = {}
        if self.rounding is None and (missing_names := [n for n in expected if n not in observed]):
            raise MalformedValueError(f"{quantity} is missing for {missing_names[0]!r}.")
        names = [
            name
            for name, value in expected.items()
            if observed.get(name) is not None and np.isfinite(value).all()
        ]
        if not names:
            raise MissingFieldError(quantity)
        return (
            names,
            to_float_array(quantity, [observed[n] for n in names]),
            _select_values(expected, names),
        )

    def label_coefficients(self, values: Iterable[Any]) -> dict[str, Any]:
        return dict(zip(self.model.names, values, strict=True))


def _select_values(numbers: Any, names: list[str] | None) -> FloatArray:
    if isinstance(numbers, Mapping):
        numbers = [numbers.get(name, 0.0) for name in names or ()]
    return np.asarray(0.0 if numbers is None else numbers, dtype=float)


def _repair_rounding(g: FloatArray, errors: FloatArray) -> FloatArray:
    """A semidefinite matrix within `errors` of `g`, or `g` itself if none is found.

    Rounding can take a singular G a little beyond the boundary. Each step raises the least
    eigenvalue to zero, to first order, by moving every entry by the same fraction of its error.
    """
    if not np.isfinite(g).all():
        return g
    sds = np.sqrt(np.abs(g.diagonal()) + errors.diagonal())
    sds[sds == 0] = 1
    repaired = g
    for _ in range(_MAX_REPAIR_STEP_COUNT):
        values, vectors = np.linalg.eigh(repaired / np.outer(sds, sds))
        weights = np.outer(vectors[:, 0] / sds, vectors[:, 0] / sds)
        if values[0] > -1e-14 or not (slope := np.sum(np.abs(weights) * errors)):
            break
        repaired = repaired - values[0] / slope * np.sign(weights) * errors
    return repaired if (np.abs(repaired - g) <= _REPAIR_MARGIN * errors).all() else g


def _compute_relative_distance(first: Variances, second: Variances) -> float:
    """The largest relative change of a variance in any direction, or of 1 − |ρ|."""
    pairs = [*zip(first.random, second.random, strict=True)]
    pairs.append((np.diag(first.residual), np.diag(second.residual)))
    if first.correlation is not None:
        correlations = np.asarray(first.correlation), np.asarray(second.correlation)
        old, new = (
            rho if rho.ndim == 2 else np.diag(1 + np.append(rho, -rho)) for rho in correlations
        )
        pairs.append((old, new))
    changes = (np.linalg.pinv(old, hermitian=True) @ (new - old) for old, new in pairs)
    return max(float(np.abs(np.linalg.eigvals(change)).max()) for change in changes)
