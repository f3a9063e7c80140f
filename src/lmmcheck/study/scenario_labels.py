"""The parameter values of a scenario as text, for reports and error messages."""

import re

from lmmcheck.study.outcome import ScenarioValues


def format_parameter_value(value: float | str) -> str:
    """Format a number to 12 digits. A string loses the quotes that it has in a study file."""
    return re.sub(r"^'([^']+)'$", r"\1", value) if isinstance(value, str) else f"{value:.12g}"


def format_scenario(scenario: ScenarioValues) -> str:
    pairs = (f"{name} = {format_parameter_value(value)}" for name, value in scenario.items())
    return ", ".join(pairs)
