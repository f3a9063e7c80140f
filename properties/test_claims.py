"""`pytest properties` checks the built-in claims, one test for each."""

from typing import Any

import pytest

from lmmcheck import each_claim


@pytest.mark.parametrize("claim", each_claim(), ids=str)
def test_claim_has_its_expected_verdict(claim: Any) -> None:
    result = claim.check()

    assert result.ok, result
