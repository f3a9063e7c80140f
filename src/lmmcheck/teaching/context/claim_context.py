"""A file's studies, data and fits, each computed on first use and then cached."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property, lru_cache

from lmmcheck.data import format_key_path
from lmmcheck.errors import InputError, locate_errors
from lmmcheck.language import Call, Node, format_expression, get_children, list_names
from lmmcheck.teaching.claim_files.datasets import (
    DRAW_VARIABLE,
    Datasets,
    SearchedValues,
    iter_lineage,
    list_expressions,
)
from lmmcheck.teaching.claim_files.definitions import Definitions
from lmmcheck.teaching.claim_files.fits import ClaimFit
from lmmcheck.teaching.context.reference_levels import infer_reference_levels
from lmmcheck.teaching.quantities.arguments import get_label, resolve_name
from lmmcheck.teaching.quantities.fit_quantities import FIT_QUANTITIES
from lmmcheck.teaching.quantities.likelihood_ratios import LIKELIHOOD_RATIOS
from lmmcheck.teaching.quantities.rates import SimulationCache
from lmmcheck.teaching.quantities.study_quantities import STUDY_QUANTITIES, StudyQuantities

# A study can contain a dense covariance matrix, and a fit a large table.
_STUDY_CACHE_SIZE, _FIT_CACHE_SIZE = 8, 32

_VariableItems = tuple[tuple[str, float], ...]


@dataclass(frozen=True)
class EvaluationPoint:
    """The values of a check's variables, and of its searched columns."""

    values: Mapping[str, float] = field(default_factory=dict)
    cells: SearchedValues = field(default_factory=dict)
    is_source: bool = False  # whether `cells` are the values that the searched columns replace

    def select_values(self, names: list[str]) -> _VariableItems:
        return tuple((name, value) for name, value in self.values.items() if name in names)


class ClaimContext:
    def __init__(self, definitions: Definitions) -> None:
        self.definitions = definitions
        self.simulations = SimulationCache()
        self._get_cached_study = lru_cache(_STUDY_CACHE_SIZE)(self._create_study)
        self._fit_cache: dict[object, ClaimFit] = {}

    @cached_property
    def builtin_context(self) -> "ClaimContext":
        """The same definitions, with the built-in backend for every fit."""
        return ClaimContext(self.definitions.with_backend("lmmcheck", list(self.definitions.fits)))

    def get_study(self, name: str, point: EvaluationPoint) -> StudyQuantities:
        return self._get_cached_study(name, point.select_values(self.list_study_parameters(name)))

    def _create_study(self, name: str, values: _VariableItems) -> StudyQuantities:
        return StudyQuantities(self.definitions.studies[name], dict(values))

    def get_datasets(self, point: EvaluationPoint) -> Datasets:
        return Datasets(
            entries=self.definitions.data,
            values=point.values,
            cells=point.cells,
            get_process=lambda name: self.get_study(name, point).process,
        )

    def get_fit(self, name: str, point: EvaluationPoint) -> ClaimFit:
        entry = self.definitions.fits[name]
        # The cache key has only the part of `point` on which the fit's data depend.
        lineage = dict(iter_lineage(entry.data, self.definitions.data))
        cells = {data: columns for data, columns in point.cells.items() if data in lineage}
        values = dict(point.select_values(self.list_data_variables(entry.data)))
        point = EvaluationPoint(values, cells)
        key = name, repr(point)
        if key not in self._fit_cache:
            spec = entry.spec
            with locate_errors(format_key_path("fits", name)):
                label_names = set(spec.names) - spec.numeric_names
                table = self.get_datasets(point).build_table(entry.data, spec.names, label_names)
                self._fit_cache[key] = self._apply_reference_levels(name, ClaimFit(entry, table))
            if len(self._fit_cache) > _FIT_CACHE_SIZE:
                del self._fit_cache[next(iter(self._fit_cache))]
        return self._fit_cache[key]

    def _apply_reference_levels(self, name: str, fit: ClaimFit) -> ClaimFit:
        definitions, data_name = self.definitions, fit.entry.data
        data_coefficient_names = {
            coefficient
            for fit_name, coefficients in definitions.coefficient_names.items()
            if fit_name in definitions.fits and definitions.fits[fit_name].data == data_name
            for coefficient in coefficients
        }
        declared_columns = {
            column
            for _, entry in iter_lineage(data_name, definitions.data)
            for column, levels in entry.factors.items()
            if levels
        }
        names = definitions.coefficient_names.get(name, frozenset())
        levels = infer_reference_levels(fit.coding, names, data_coefficient_names, declared_columns)
        return fit.with_reference_levels(levels) if levels else fit

    def is_fit_quantity(self, call: Call) -> bool:
        """variance(), correlation() and sd() are overloaded for studies and lists of values."""
        if call.function not in ("variance", "correlation", "sd"):
            return call.function in (*FIT_QUANTITIES, *LIKELIHOOD_RATIOS)
        if not call.arguments:
            return False
        first_label = get_label(call.arguments[0])
        if first_label in self.definitions.fits:
            return True
        # correlation(i, j) is of a study. That of a fit has a group and two effects.
        is_row_pair = call.function == "correlation" and len(call.arguments) == 2
        is_data = first_label in self.definitions.data
        return len(call.arguments) > 1 and not is_data and not is_row_pair

    def resolve_fit_names(self, call: Call) -> list[str]:
        fit_count = 2 if call.function in LIKELIHOOD_RATIOS else 1
        if len(call.arguments) < fit_count or (fit_count == 2 and len(call.arguments) > 2):
            usage = "smaller fit, larger fit" if fit_count == 2 else "fit, ..."
            raise InputError(
                f"{format_expression(call)} has the wrong arguments. Write "
                f"{call.function}({usage})."
            )
        if not self.definitions.fits:
            raise InputError(
                f"{format_expression(call)} needs a fit. Define one at the top of a claim file, or "
                'in <!-- lmmcheck setup ... --> in notes: data = "file.csv" and fits.m = "y ~ x".'
            )
        nodes = call.arguments[:fit_count]
        return [resolve_name("fit", node, self.definitions.fits) for node in nodes]

    def resolve_study_name(self, call: Call, default: str | None) -> str:
        if (node := dict(call.keywords).get("study")) is not None:
            return resolve_name("study", node, self.definitions.studies)
        if default is None:
            raise InputError(
                f"{format_expression(call)} needs a study. Set 'study' to a key of [studies]."
            )
        return default

    def list_study_parameters(self, study_name: str) -> list[str]:
        return list(self.definitions.studies[study_name].scenarios[0].settings)

    def list_data_variables(self, data_name: str) -> list[str]:
        """Return every name on whose value the data set `data_name` can depend."""
        names = []
        for _, entry in iter_lineage(data_name, self.definitions.data):
            names += [name for node in list_expressions(entry) for name in list_names(node)]
            if entry.study is not None:
                names += [DRAW_VARIABLE, *self.list_study_parameters(entry.study)]
        return names

    def iter_sources(self, node: Node, default_study: str | None) -> Iterator[tuple[str, str]]:
        """Yield ("data", name) and ("study", name) for each data set and study that `node` uses."""
        if not isinstance(node, Call):
            return
        if self.is_fit_quantity(node):
            for name in self.resolve_fit_names(node):
                yield "data", self.definitions.fits[name].data
        elif node.function == "rate" or node.function in STUDY_QUANTITIES:
            yield "study", self.resolve_study_name(node, default_study)
        elif node.function == "values" and node.arguments:
            yield "data", resolve_name("data set", node.arguments[0], self.definitions.data)
        else:
            for child in get_children(node):
                yield from self.iter_sources(child, default_study)
