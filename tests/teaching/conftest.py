"""A claim file with three studies, for the tests of checks on studies."""

import pytest

import lmmcheck

STUDIES = """
[studies.skin]
from = "skin"

[studies.serial]
parameters = { rho = 0.5, people = [6, 8] }
design.id = { units = "people" }
design.t = { levels = [1, 2, 3] }
truth = { response = "y", mean = "2 * t", residual = { sd = 1, structure = "ar1(t | id)", correlation = "rho" } }
contrasts.trend = "slope(t)"

[studies.by_sd]
from = "skin"
truth.random."1 | id" = { sd = 3 }
"""  # noqa: E501


@pytest.fixture
def run_claim(tmp_path):
    def run_check(check, extra='study = "skin"'):
        path = tmp_path / "notes.toml"
        claim = f'[[claims]]\nid = "A"\nstatement = "So."\n{extra}\nchecks = [{{ {check} }}]'
        path.write_text(STUDIES + claim, encoding="utf-8")
        return lmmcheck.claims(path)

    return run_check
