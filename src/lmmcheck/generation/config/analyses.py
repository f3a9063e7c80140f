"""The entries of [methods] and [contrasts]."""

from collections.abc import Callable
from functools import cached_property
from typing import Annotated, Any, ClassVar, Self, get_args

from pydantic import model_validator

from lmmcheck.data import Section, validate_section, validate_with
from lmmcheck.errors import InputError, format_value
from lmmcheck.generation.config.value_types import (
    Names,
    Quantities,
    iter_leaves,
    parse_quantity,
    restrict_to_choices,
)
from lmmcheck.generation.draws.distributions import DRAW_FAMILIES
from lmmcheck.language import (
    Contrast,
    Estimand,
    EstimationMethod,
    ModelSpec,
    Node,
    Term,
    VarianceEstimand,
    calls_any,
    list_names,
    list_predictor_names,
    list_variables,
)
from lmmcheck.model import (
    DfMethod,
    RatioTestKind,
    VarianceScale,
    parse_estimand,
    parse_model_spec,
)

# For the arguments of R's and statsmodels' functions.
MODEL_KEY_HINTS: dict[str, str] = {
    **dict.fromkeys(["REML", "reml"], 'Write method = "ML" or method = "REML".'),
    **dict.fromkeys(["random", "groups"], "Write random terms in the formula: y ~ x + (1 | id)."),
    "correlation": 'Write it like residual = "ar1(t | id)".',
    "family": "Remove it: responses are Gaussian.",
    "ddf": "Did you mean 'df'?",
}


def _parse_function(value: object) -> object:
    if not callable(value):
        raise InputError(
            f"Found {format_value(value)}. A study file cannot run code: give the study to "
            "lmmcheck.simulate() as a dictionary, with the function itself here."
        )
    return value


def _parse_backend(value: object) -> object:
    if not (isinstance(value, str) or callable(value) or hasattr(value, "fit")):
        raise InputError(
            f'Found {format_value(value)}. Write the name of a backend, such as "lme4".'
        )
    return value


def _parse_row_filter(value: object) -> Node:
    if calls_any(node := parse_quantity(value), DRAW_FAMILIES):
        raise InputError("A row filter cannot make draws. Draw a column in [derived].")
    return node


UserFunction = Annotated[Callable[..., Any], validate_with(_parse_function)]


class MethodEntry(Section):
    """An entry of [methods]: a model, or a Python function."""

    example: ClassVar = '{ formula = "y ~ x + (1 | id)" }. A contrast goes under [contrasts]'
    key_hints: ClassVar = MODEL_KEY_HINTS

    formula: str = ""
    method: Annotated[EstimationMethod, restrict_to_choices(*get_args(EstimationMethod))] = "REML"
    residual: str | None = None
    variance_by: str | None = None
    weights: str | None = None
    backend: Annotated[Any, validate_with(_parse_backend)] = "lmmcheck"
    df: Annotated[DfMethod, restrict_to_choices(*get_args(DfMethod))] = "satterthwaite"
    cluster: str | None = None
    where: Annotated[Node, validate_with(_parse_row_filter)] | None = None
    average: Names = ()
    test: Annotated[RatioTestKind, restrict_to_choices(*get_args(RatioTestKind))] | None = None
    variance_scale: Annotated[VarianceScale, restrict_to_choices(*get_args(VarianceScale))] = "log"
    contrasts: Names = ()
    function: UserFunction | None = None

    @cached_property
    def spec(self) -> ModelSpec:
        """The parsed model. Undefined if `function` is set."""
        return parse_model_spec(
            self.formula,
            method=self.method,
            weights=self.weights,
            residual=self.residual,
            variance_by=self.variance_by,
        )

    @property
    def groups(self) -> tuple[Term, ...]:
        return () if self.function else self.spec.groups

    @property
    def is_ols(self) -> bool:
        return not (self.function or self.groups)

    @property
    def is_external(self) -> bool:
        return bool(self.backend != "lmmcheck")

    @property
    def row_names(self) -> tuple[str, ...]:
        """The names that `where`, `average` and `cluster` read."""
        filter_names = () if self.where is None else list_names(self.where)
        return (*filter_names, *self.average, *([] if self.cluster is None else [self.cluster]))

    @property
    def names(self) -> tuple[str, ...]:
        """The names that the method reads; empty if it is a function."""
        return () if self.function else (*self.spec.names, *self.row_names)

    @cached_property
    def predictor_names(self) -> tuple[str, ...]:
        """The names that the fixed terms and the offsets read."""
        formula = self.spec.formula
        nodes = (*list_variables(formula.fixed), *formula.offsets)
        return tuple(dict.fromkeys(name for node in nodes for name in list_predictor_names(node)))

    def has_contrast(self, contrast: str) -> bool:
        return not self.contrasts or contrast in self.contrasts

    @model_validator(mode="after")
    def _validate_options(self) -> Self:
        provided_keys = self.model_fields_set
        if self.function:
            if unused_keys := sorted(provided_keys - {"function", "contrasts"}):
                raise InputError(
                    f"A method with 'function' takes no model options. Remove {unused_keys[0]!r}."
                )
            return self
        if "formula" not in provided_keys:
            raise InputError("The key 'formula' is missing. Add it.")
        if not self.is_ols and self.cluster is not None:
            raise InputError("CR2 errors are for OLS. Remove 'cluster', or the covariance model.")
        if self.df == "kenward-roger" and (self.method == "ML" or self.cluster is not None):
            raise InputError("Kenward-Roger needs REML and no 'cluster'. Choose another 'df'.")
        if self.test and self.cluster is not None:
            raise InputError("A likelihood-ratio test does not use CR2 errors. Remove one key.")
        if self.is_external and (
            unused_keys := sorted(provided_keys & {"cluster", "test", "variance_scale"})
        ):
            raise InputError(
                f"Only lmmcheck's own fitter has {unused_keys[0]!r}. Remove it or 'backend'."
            )
        return self


def to_method_table(entry: object) -> object:
    return {"function": entry} if callable(entry) else entry


class EstimandEntry(Section):
    """An entry of [contrasts]: a linear combination, a joint hypothesis or a variance."""

    contrast: Names
    truth: Quantities | None = None
    average_over: str | None = None  # "rows", or a column whose units get equal weights

    @cached_property
    def estimand(self) -> Estimand:
        return parse_estimand(self.contrast[0])

    @property
    def is_joint(self) -> bool:
        return self.estimand.is_joint

    @property
    def variance(self) -> VarianceEstimand | None:
        return self.estimand.variance

    @property
    def contrast_rows(self) -> tuple[Contrast, ...]:
        return self.estimand.contrasts

    @model_validator(mode="after")
    def _validate_options(self) -> Self:
        row_count = len(self.estimand.texts)
        if self.truth is not None and len(list(iter_leaves(self.truth))) != row_count:
            raise InputError("Give 'truth' one value for each line of the contrast.")
        if self.variance and self.average_over is not None:
            raise InputError("'average_over' is for means and slopes. Remove it.")
        return self


class JointEstimandEntry(EstimandEntry):
    """An entry whose `contrast` is written as a list, even of one line."""

    @cached_property
    def estimand(self) -> Estimand:
        return parse_estimand(self.contrast)


def parse_estimand_entry(entry: object) -> EstimandEntry:
    table = entry if isinstance(entry, dict) else {"contrast": entry}
    is_joint = isinstance(table.get("contrast"), list | tuple)
    return validate_section(JointEstimandEntry if is_joint else EstimandEntry, table)
