"""Redrawing the data set of one replicate."""

import os
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from lmmcheck.data import Table, render_data
from lmmcheck.errors import InputError, format_value, locate_errors
from lmmcheck.generation import parse_replicate_count
from lmmcheck.output import require_new_files, write_files
from lmmcheck.parallel import run_single_threaded
from lmmcheck.study.chunks import ScenarioData
from lmmcheck.study.config.scenario_selection import find_scenario_index
from lmmcheck.study.config.study import Study
from lmmcheck.study.outcome import ScenarioValues


@dataclass(frozen=True, eq=False)
class RedrawnReplicate:
    table: Table
    number: int  # counted from 1
    scenario: ScenarioValues
    seed: int


def redraw_replicate(study: Study, number: object, selection: object) -> RedrawnReplicate:
    """Redraw replicate `number` of the one scenario that matches the mapping `selection`."""
    with locate_errors("number"):
        replicate_number = parse_replicate_count(number)
    grid = [scenario.values for scenario in study.scenarios]
    scenario = study.scenarios[find_scenario_index(grid, selection)]
    draw = partial(ScenarioData(study, scenario).draw_replicate, replicate_number - 1)
    table = run_single_threaded(draw).table
    return RedrawnReplicate(table, replicate_number, scenario.values, study.seed)


def write_data_file(table: Table, out: object, *, force: bool) -> None:
    """Write `table` as CSV to the path `out`. An existing file is replaced only with `force`."""
    if not isinstance(out, str | os.PathLike):
        raise InputError(
            f"out: Found {format_value(out)}. Give the name of a file, such as 'data.csv'."
        )
    path = Path(out).expanduser()
    if not force or path.is_dir():
        require_new_files([path])
    write_files(path.parent, {path.name: render_data(table)})
