"""Stored solutions of `power`: one JSON file for each scenario, named by a digest of its inputs.

Any change of input changes the name, so a stale solution is never read or overwritten.
"""

import json
import logging
from collections.abc import Iterable, Iterator
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any
from uuid import uuid4

import numpy as np

from lmmcheck.errors import InputError, StorageError
from lmmcheck.generation import Scenario
from lmmcheck.output import is_owned_file, write_owned_files
from lmmcheck.parallel import Executor, get_software_versions
from lmmcheck.study.chunks import select_slow_methods
from lmmcheck.study.config.study import Study
from lmmcheck.study.power.points import PowerPoint
from lmmcheck.study.power.problem import PowerProblem
from lmmcheck.study.power.solution import Bias, ErrorRate, PowerSolution
from lmmcheck.study.runner import run_study
from lmmcheck.study.store.fingerprint import compute_fingerprint
from lmmcheck.study.store.keys import compute_study_key

_FORMAT_VERSION = 1
_DIRECTORY_NAME = "scenarios"
_PROBE_REPLICATE_COUNT = 10

_logger = logging.getLogger("lmmcheck")


def generate_solution_paths(
    output_directory: Path,
    study: Study,
    scenarios: Iterable[Scenario],
    problem: PowerProblem,
    executor: Executor,
) -> Iterator[Path]:
    """The path for each of `scenarios`, which is probed only when its path is requested."""
    # This precedes every call of a user's function, which may change the state that it reads.
    common_inputs = [
        compute_study_key(study),
        (study.seed, study.replicates, study.alphas, study.text_levels),
        problem,
        get_software_versions(),  # Its digest of the source covers the search algorithm.
    ]
    for scenario in scenarios:
        probe_results = _probe_external_code(replace(study, scenarios=(scenario,)), executor)
        key = compute_fingerprint([common_inputs, scenario, probe_results])
        yield output_directory / _DIRECTORY_NAME / f"{key}.json"


def _probe_external_code(study: Study, executor: Executor) -> str | None:
    """The results of a few replicates, if the study calls a user's function or another program.

    No fingerprint covers everything that such code depends on, such as a file or an R package.
    """
    if not (study.generate or select_slow_methods(study)):
        return None
    try:
        outcome = run_study(replace(study, replicates=_PROBE_REPLICATE_COUNT), executor)
    except InputError:
        # The search may be valid at other values. It cannot be verified, so it is never reused.
        return uuid4().hex
    return repr([outcome.truths, outcome.performance, outcome.fits])


def save_solution(path: Path, solution: PowerSolution) -> None:
    record = {"format_version": _FORMAT_VERSION, "solution": asdict(solution)}
    write_owned_files(path.parent, {path.name: json.dumps(record, default=np.generic.item)})


def load_solution(path: Path) -> PowerSolution | None:
    """Return None if `path` is absent or damaged. A damaged file is renamed, and not deleted."""
    if not path.exists():
        return None
    try:
        if is_owned_file(path):
            return _parse_solution(json.loads(path.read_bytes())["solution"])
        new_path = path.rename(path.with_suffix(f".damaged-{uuid4().hex[:8]}"))
    except OSError as error:
        raise StorageError(f"Cannot read {str(path)!r}: {error.strerror}. Remove it.") from None
    _logger.warning("A stored scenario is damaged and is recomputed. It is now %r.", str(new_path))
    return None


def _parse_solution(record: dict[str, Any]) -> PowerSolution:
    """Numbers keep their JSON types, so a sample size remains an int."""
    for name, field_type in {
        "best_point": PowerPoint,
        "error_rate": ErrorRate,
        "bias": Bias,
    }.items():
        if record[name] is not None:
            record[name] = field_type(**record[name])
    record["curve"] = tuple(PowerPoint(**point) for point in record["curve"])
    if record["interval"] is not None:
        record["interval"] = tuple(record["interval"])
    return PowerSolution(**record)
