"""Estimands as written: linear combinations of marginal means and slopes, variances and ICCs."""

from dataclasses import dataclass

from lmmcheck.language.terms import INTERCEPT, Term
from lmmcheck.language.tree import Node, Number, list_names

ALL_ROWS = Number(1)

# Pairs of a column and the level or number that it is set to.
ColumnSettings = tuple[tuple[str, str | float], ...]


@dataclass(frozen=True)
class SlopeVariable:
    """The variable of differentiation: `node`, which is `column` or a function of it alone.

    Without `group`, one row changes and group means are constant. With it, all rows of a group
    change together, so deviations from its mean are constant: `slope(average(node, group))`.
    """

    column: str
    node: Node
    group: Node | None = None


@dataclass(frozen=True)
class MarginalQuantity:
    """`weight` times the marginal mean at `settings`, or times its derivative in `variable`."""

    weight: float
    variable: SlopeVariable | None
    settings: ColumnSettings

    @property
    def slope_column(self) -> str | None:
        return self.variable.column if self.variable else None


@dataclass(frozen=True)
class Contrast:
    """The sum of `quantities`."""

    text: str
    quantities: tuple[MarginalQuantity, ...]

    @property
    def names(self) -> tuple[str, ...]:
        """The columns that the contrast differentiates in or sets."""
        slope_columns = filter(None, (quantity.slope_column for quantity in self.quantities))
        set_columns = [name for quantity in self.quantities for name, _ in quantity.settings]
        return tuple(dict.fromkeys([*slope_columns, *set_columns]))


@dataclass(frozen=True)
class VarianceEstimand:
    """The variance of `effect` in the one group, or of the residual if `groups` is empty.

    With `is_icc`, the ICC of all `groups` together.
    """

    groups: tuple[Term, ...]
    effect: str = INTERCEPT
    is_icc: bool = False
    row_condition: Node = ALL_ROWS  # selects the rows of a residual variance or an ICC

    @property
    def names(self) -> tuple[str, ...]:
        nodes = [self.row_condition, *(node for group in self.groups for node in group)]
        return tuple(name for node in nodes for name in list_names(node))


@dataclass(frozen=True)
class Estimand:
    """One contrast, a joint hypothesis on `contrasts`, or a `variance` with no contrasts.

    `model.parse_estimand` builds one from `texts`.
    """

    texts: tuple[str, ...]
    contrasts: tuple[Contrast, ...] = ()
    is_joint: bool = False
    variance: VarianceEstimand | None = None

    @property
    def is_single_contrast(self) -> bool:
        return not self.is_joint and self.variance is None
