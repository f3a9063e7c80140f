"""Finding a unit of a model by its label."""

from lmmcheck.data import format_label
from lmmcheck.errors import InputError, locate_errors, suggest_name
from lmmcheck.model.model_matrices import Grouping, ModelMatrices
from lmmcheck.size_limits import MAX_UNIT_ROW_COUNT


def get_unit_groupings(
    model: ModelMatrices, cluster: Grouping | None = None
) -> dict[str, Grouping]:
    groupings = [*(term.group for term in model.random_terms), model.residual_term.group, cluster]
    return {grouping.name: grouping for grouping in groupings if grouping}


def require_units(model: ModelMatrices, cluster: Grouping | None = None) -> dict[str, Grouping]:
    if not (groupings := get_unit_groupings(model, cluster)):
        raise InputError("This model has no units. Add a random term or a residual structure.")
    return groupings


def find_unit(model: ModelMatrices, unit: str | float) -> tuple[Grouping, int]:
    """Return the grouping and level index of `unit`: a label, or "group=label" if ambiguous."""
    text = format_label(unit)
    with locate_errors("unit"):
        groupings = require_units(model)
        name, _, label = text.partition("=")
        candidates = [groupings[name]] if label and name in groupings else list(groupings.values())
        label = label if label and name in groupings else text
        matches = [grouping for grouping in candidates if label in grouping.levels]
        if not matches:
            levels = [level for grouping in candidates for level in grouping.levels[:1_000]]
            names = " or ".join(grouping.name for grouping in candidates)
            raise InputError(f"No {names} in the fit is {label!r}. {suggest_name(label, levels)}")
        if len(matches) > 1:
            choices = " or ".join(f"'{grouping.name}={label}'" for grouping in matches)
            raise InputError(f"{label!r} is a level of several factors. Write {choices}.")
        level = matches[0].levels.index(label)
        if (row_count := int((matches[0].codes == level).sum())) > MAX_UNIT_ROW_COUNT:
            raise InputError(
                f"{label!r} has {row_count:,} rows. Choose a unit with at most "
                f"{MAX_UNIT_ROW_COUNT:,}."
            )
    return matches[0], level
