from dataclasses import replace

import pytest

from lmmcheck.study import ScenarioJob, count_work_units, iterate_work_units, load_study
from study_tables import build_study_table


@pytest.mark.parametrize("slow_methods", [frozenset(), frozenset({"ols"})])
@pytest.mark.parametrize("chunk_size", [1, 7, 20, 50])
@pytest.mark.parametrize("replicate_count", [1, 20, 100, 133])
def test_work_units_partition_the_replicates_and_are_counted_without_listing_them(
    slow_methods, chunk_size, replicate_count
):
    study = replace(load_study(build_study_table()), replicates=replicate_count)
    job = ScenarioJob(study, study.scenarios[0], slow_methods, False, study.scenarios[0])

    units = list(iterate_work_units(job, chunk_size))

    indices = [index for unit in units for index in range(unit.start, unit.stop)]
    assert indices == list(range(replicate_count))
    assert all(unit.start // chunk_size == (unit.stop - 1) // chunk_size for unit in units)
    counts = [count_work_units(job, chunk_size, unit.stop) for unit in units]
    assert counts == list(range(1, len(units) + 1))
