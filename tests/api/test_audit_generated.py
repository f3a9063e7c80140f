"""A true listing of a fit by R is confirmed, and fails once any one of its numbers is moved."""

import os

import pytest

from backend_cases import require_backend
from generated_listings import Job, build_listings, list_number_paths, move_number
from lmmcheck.validation.audit import runner as audited

LARGE_SUBJECT_COUNT = 480  # which is beyond the oracle with two covariance parameters
JOBS = [
    Job("lmerTest", "y ~ t + t:arm + (t | id)", LARGE_SUBJECT_COUNT),
    Job("SAS", "y ~ arm + (1 | id) + (1 | item)", 12),
    Job("SAS", "y ~ arm + (1 | id)", 12, ddfm="kenward-roger"),
    Job("SPSS", "y ~ arm * sex + (1 | id)", LARGE_SUBJECT_COUNT, method="ML"),
    Job("Stata", "y ~ arm + x + (1 | id)", 12),
    Job("nlme", "y ~ x + (1 | id)", 18, method="ML"),
    Job("mmrm", "y ~ t", 18, ddfm="kenward-roger-linear"),
    Job("mmrm", "y ~ t", 240),
]


@pytest.fixture(scope="module")
def get_listing(tmp_path_factory):
    listings = {}

    def get_entry(job):
        if job not in listings:
            is_mmrm = job.layout == "mmrm"
            require_backend("mmrm" if is_mmrm else "lme4")
            rscript = is_mmrm and os.environ.get("LMMCHECK_RSCRIPT_MMRM")
            rscript = rscript or os.environ.get("LMMCHECK_RSCRIPT", "Rscript")
            jobs = [other for other in JOBS if (other.layout == "mmrm") == is_mmrm]
            listings.update(build_listings(jobs, tmp_path_factory.mktemp("listings"), rscript))
        return listings[job]

    return get_entry


@pytest.mark.parametrize("job", JOBS, ids=lambda job: f"{job.layout}-{job.subject_count}")
def test_true_listing_is_confirmed_and_each_moved_number_fails(job, get_listing, monkeypatch):
    monkeypatch.setattr(audited, "MAX_ORACLE_SEARCH_ENTRY_COUNT", 0)
    listing = get_listing(job)

    result = job.run_audit(listing)

    assert "The reported fit is confirmed." in str(result)
    assert result.reference == ("oracle" if job.subject_count < 100 else "engine")
    paths = list(list_number_paths(listing))
    assert [path for path in paths if job.run_audit(move_number(listing, path)).ok] == []
