"""Selecting one entry of a study's performance table."""

from lmmcheck.errors import InputError, suggest_name
from lmmcheck.study.config.scenario_selection import find_scenario_index
from lmmcheck.study.outcome import Performance, ScenarioValues, StudyOutcome


def find_performance_entry(
    outcome: StudyOutcome,
    method: str,
    contrast: str,
    measure: str,
    scenario: ScenarioValues | None,
    alpha: float | None,
) -> Performance:
    """An error quotes the notes that explain why the entry is absent."""
    note_texts = dict.fromkeys(
        note.text
        for note in outcome.notes
        if note.method == method and note.contrast in (None, contrast)
    )
    rows = list(outcome.performance)
    for key, name in {"method": method, "contrast": contrast, "measure": measure}.items():
        valid_names = dict.fromkeys(getattr(row, key) for row in rows)
        rows = [row for row in rows if getattr(row, key) == name]
        if not rows:
            hint = " ".join([*note_texts, suggest_name(str(name), valid_names)])
            raise InputError(f"There is no entry with the {key} {name!r}. {hint}")
    scenario_values = outcome.scenarios[find_scenario_index(outcome.scenarios, scenario)]
    rows = [row for row in rows if row.scenario == scenario_values]
    if not rows:
        cause = f"Only other scenarios than {dict(scenario_values)} have this entry."
        raise InputError(" ".join([cause, *note_texts]))
    matching_rows = [row for row in rows if alpha is None or row.alpha in (None, alpha)]
    if len(matching_rows) != 1:
        raise InputError(f"alpha: Give one of {[row.alpha for row in rows]}.")
    return matching_rows[0]
