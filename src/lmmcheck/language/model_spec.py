"""The specification of a model, independent of any data."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

from lmmcheck.language.calls import get_column_name, get_factor_name, list_predictor_names
from lmmcheck.language.formula import Formula
from lmmcheck.language.residual_spec import ResidualSpec
from lmmcheck.language.terms import Term, list_variables
from lmmcheck.language.tree import Name, Node, list_names

EstimationMethod = Literal["REML", "ML"]


@dataclass(frozen=True)
class ModelSpec:
    """`weights` and `variance_by` are column names. `model.parse_model_spec` builds one."""

    formula: Formula
    method: EstimationMethod = "REML"
    weights: str | None = None
    residual: ResidualSpec | None = None
    variance_by: str | None = None

    def to_options(self) -> dict[str, Any]:
        """Return each field as text or None: the keyword arguments of `parse_model_spec`."""
        return {
            "formula": self.formula.text,
            "method": self.method,
            "weights": self.weights,
            "residual": self.residual.text if self.residual else None,
            "variance_by": self.variance_by,
        }

    def rename_columns(self, new_names: Mapping[str, str]) -> "ModelSpec":
        return replace(
            self,
            formula=self.formula.rename_columns(new_names),
            weights=self.weights and new_names.get(self.weights, self.weights),
            residual=self.residual.rename_columns(new_names) if self.residual else None,
            variance_by=self.variance_by and new_names.get(self.variance_by, self.variance_by),
        )

    @property
    def strata(self) -> Node | None:
        """The variable that has a separate residual variance for each level."""
        if self.residual and self.residual.strata:
            return self.residual.strata
        return None if self.variance_by is None else Name(self.variance_by)

    @property
    def residual_text(self) -> str | None:
        """A description of the residual covariance, or None if it is σ²I."""
        parts = [self.residual.normalized_text] if self.residual else []
        if self.variance_by and self.strata == Name(self.variance_by):
            parts.append(f"a variance for each {self.variance_by}")
        return ", ".join(parts) or None

    @cached_property
    def groups(self) -> tuple[Term, ...]:
        """Every partition of the rows that the covariance depends on."""
        strata_groups = [(self.strata,)] if self.strata else []
        return tuple(dict.fromkeys([*self._unit_groups, *strata_groups]))

    @cached_property
    def variables(self) -> tuple[Node, ...]:
        """Every expression that must be non-missing in a row."""
        nodes = [*self._value_nodes, *(node for group in self.groups for node in group)]
        return tuple(dict.fromkeys(nodes))

    @cached_property
    def names(self) -> tuple[str, ...]:
        """Every name that the model reads: its columns, and any constants such as `pi`."""
        return tuple(dict.fromkeys(name for node in self.variables for name in list_names(node)))

    @property
    def ar1_time_column(self) -> str | None:
        return self.residual.step_column if self.residual else None

    @cached_property
    def id_columns(self) -> tuple[str, ...]:
        """The grouping columns of the random terms and of the residual structure."""
        names = (get_column_name(node) for group in self._unit_groups for node in group)
        return tuple(dict.fromkeys(filter(None, names)))

    @cached_property
    def random_id_columns(self) -> tuple[str, ...]:
        """The `id_columns` that are read only as groups of random terms."""
        nodes = [node for term in self.formula.random for node in term.group]
        other_nodes = [*self._value_nodes, *(node for node in nodes if not get_column_name(node))]
        other_nodes += self.residual.group if self.residual else ()
        other_nodes += [self.strata] if self.strata else []
        other_names = {name for node in other_nodes for name in list_names(node)}
        return tuple(name for name in self.id_columns if name not in other_names)

    @property
    def numeric_names(self) -> frozenset[str]:
        """The names whose values may be used as numbers. All others are only labels."""
        computed = [node for group in self.groups for node in group if not isinstance(node, Name)]
        nodes = [node for node in (*self._value_nodes, *computed) if not get_factor_name(node)]
        return frozenset(name for node in nodes for name in list_predictor_names(node))

    @property
    def _unit_groups(self) -> list[Term]:
        groups = [term.group for term in self.formula.random]
        return [*groups, self.residual.group] if self.residual else groups

    @property
    def _value_nodes(self) -> list[Node]:
        """The `variables` that are not groups."""
        formula = self.formula
        nodes = [formula.response, *formula.offsets, *list_variables(formula.fixed)]
        nodes += [node for term in formula.random for node in list_variables(term.effects)]
        nodes += formula.removed_variables
        if self.residual and self.residual.time_values:
            nodes.append(self.residual.time_values)
        if self.weights is not None:
            nodes.append(Name(self.weights))
        return nodes
