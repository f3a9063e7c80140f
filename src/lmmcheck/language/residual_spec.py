"""The residual correlation structure of a model, as written."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import Enum

from lmmcheck.language.calls import get_column_name
from lmmcheck.language.syntax import format_expression, parse_expression
from lmmcheck.language.terms import Term, format_term
from lmmcheck.language.tree import Node, Number, rename_columns


class TimeScale(Enum):
    """What `t` is in `name(t | g)`."""

    NONE = "none"  # written as 1
    DISCRETE = "discrete"  # integers, or a factor whose levels are one step apart
    CONTINUOUS = "continuous"
    CATEGORICAL = "categorical"  # labels, each with its own residual variance


@dataclass(frozen=True)
class ResidualSpec:
    """`correlation(time | group)`. `time` is None for a structure that has none."""

    correlation: str
    group: Term
    time: Node | None
    time_scale: TimeScale = field(compare=False, repr=False)  # of the structure `correlation`
    outer_groups: tuple[Term, ...] = field(default=(), compare=False)  # `a` in `a/b`
    text: str = field(default="", compare=False, repr=False)

    @property
    def normalized_text(self) -> str:
        """`text` with the innermost group only."""
        time = format_expression(self.time or Number(1))
        return f"{self.correlation}({time} | {format_term(self.group)})"

    @property
    def strata(self) -> Node | None:
        """`time`, if the structure has a separate variance for each of its levels."""
        return self.time if self.time_scale is TimeScale.CATEGORICAL else None

    @property
    def time_values(self) -> Node | None:
        """`time`, if the correlation depends on differences of its values."""
        return None if self.strata else self.time

    @property
    def step_column(self) -> str | None:
        """The column of `time`, if the structure counts lags in whole steps."""
        is_discrete = self.time_scale is TimeScale.DISCRETE
        return get_column_name(self.time) if self.time and is_discrete else None

    def rename_columns(self, new_names: Mapping[str, str]) -> "ResidualSpec":
        def rename_group(group: Term) -> Term:
            return tuple(rename_columns(node, new_names) for node in group)

        return replace(
            self,
            group=rename_group(self.group),
            time=rename_columns(self.time, new_names) if self.time else None,
            outer_groups=tuple(map(rename_group, self.outer_groups)),
            text=format_expression(rename_columns(parse_expression(self.text), new_names)),
        )
