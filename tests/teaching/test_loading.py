"""An invalid claim file is rejected, with the location of the error."""

import pytest

import lmmcheck

UNIT_RANGE = "{ min = 0, max = 1, step = 1e-6 }"


@pytest.mark.parametrize(
    ("check", "message"),
    [
        ('printed = 0.5, value = "variance()"', "printed: .* in quotes"),
        ('printed = "about 5", value = "variance()"', "Write one number"),
        ('printed = "1,234", value = "variance()"', "decimals or thousands"),
        ('printed = "-10", value = "-(10)"', "must compute a number"),
        ('printed = "1", value = "a", given = { a = "1" }', "computes nothing"),
        ('holds = "variance() == variance()"', "computes nothing"),
        ('holds = "variance() > 1", examples = 5', "requires a search"),
        ('holds = "variance() > 1", replicates = 5', r"requires rate\(\)"),
        ('holds = "variance() > 1", margin = 0.1', "requires 'printed'"),
        ('holds = "sin(a) > 0", given = { a = "1.6" }', "cannot be propagated"),
        ('holds = "variance() > 0", study = "serial", given = { people = "6" }', "be propagated"),
        ('printed = "5%", value = "rate(rejection(ols, pooled))"', "margin = 0.02"),
        ('holds = "rate(variance()) > 0"', "not an event"),
        ('holds = "rate(coverage(ols, pooled, alpha = 0.1)) > 0"', "lacks 0.1"),
        (f'holds = "rate(se(ols, pooled) > x) > 0", for_all.x = {UNIT_RANGE}', "one point"),
        ('holds = "x > 0", for_all = { x = { min = 0.1, max = 5 } }', "Add a 'step'"),
        ('holds = "x * (1 - x) < 0.2", for_all.x = { min = 0, max = 1 }', "Add a 'step'"),
        ('holds = "rate(se(ols, pooled) < a) > 0", given.a = "0.4"', "cannot be propagated"),
        ('printed = "10", value = "10"', "must compute a number"),
        ('printed = "10"', "both 'printed' and 'value'"),
        ('printed = "10", holds = "1 < 2"', "both 'printed' and 'value'"),
        ('hold = "1 < 2"', "Did you mean 'holds'"),
        ('holds = "variance()"', "is not a comparison"),
        ('holds = "3 < variance() < 4"', "chains two comparisons"),
        ('holds = "varience() > 1"', "Did you mean 'variance'"),
        ('holds = "true_se(ols, poled) > 1"', "Did you mean 'pooled'"),
        ('holds = "true_se(pooled) > 1"', r"true_se\(method, contrast\)"),
        ('holds = "covariance(same = ID) > 1"', "Did you mean 'id'"),
        ('holds = "covariance(id) > 1"', "wrong arguments"),
        ('holds = "variance() > tau2"', "no figure or parameter 'tau2'"),
        ('holds = "variance() > 1", given = { tau2 = 1 }', "'tau2' is unused"),
        ('holds = "variance() > 1", study = "skim"', "Did you mean 'skin'"),
        ('holds = "variance() > 0", study = "serial"', "several values of 'people'"),
        ('holds = "x > 0", for_all = { x = { min = 1, max = 0, step = 1 } }', "steps"),
        (
            'holds = "variance() > 0", study = "serial", '
            "for_all = { people = { min = 2, max = 4, step = 0.5 } }",
            r"people = 2\.5.*integer",
        ),
    ],
)
def test_invalid_check_raises_one_line_with_location_and_hint(run_claim, check, message):
    with pytest.raises(lmmcheck.InputError, match=message) as error_info:
        run_claim(check)

    assert "notes.toml: claim A: check 1: " in str(error_info.value)
    assert "\n" not in str(error_info.value)


def test_file_without_claims_is_rejected(tmp_path):
    (tmp_path / "empty.toml").write_text("claims = []")

    with pytest.raises(lmmcheck.InputError, match="no claim to check"):
        lmmcheck.claims(tmp_path / "empty.toml")


@pytest.mark.parametrize(
    ("extra", "message"),
    [
        ('expected = "conditional"\ncondition = "If."', "in 'without'"),
        ('condition = "If."', 'expected = "conditional"'),
        ('expected = "no-data"\nreason = "None."', "has no 'checks'"),
    ],
)
def test_claim_requires_the_keys_of_its_expected_verdict(run_claim, extra, message):
    with pytest.raises(lmmcheck.InputError, match=message):
        run_claim('holds = "pi > 3"', extra)


def test_a_claim_without_data_needs_its_reason(tmp_path):
    path, claim = tmp_path / "a.toml", '[[claims]]\nid="A"\nstatement="So."\nexpected="no-data"\n'
    path.write_text(claim)
    with pytest.raises(lmmcheck.InputError, match="'reason'"):
        lmmcheck.claims(path)

    path.write_text(claim + 'reason = "The rows are lost."')
    result = lmmcheck.claims(path)

    assert (result.claims[0].verdict, result.ok) == ("no-data", True)
    assert "The rows are lost." in repr(result)


@pytest.mark.parametrize(
    "setup",
    [
        'data.d.columns.y = [1, 2]\nfits.f = { formula = "y ~ 1", backend = "cmd:echo" }',
        'data.d.columns.y = [1, 2]\nfits.f = { formula = "y ~ 1", backend = "py:json:loads" }',
        'studies.s = { from = "skin", methods.m = { formula = "tewl ~ 1", backend = "cmd:echo" } }',
        'studies.s = { from = "skin", methods.m = { function = "json:loads" } }',
    ],
)
def test_a_claim_file_cannot_name_code_to_run(tmp_path, setup):
    (tmp_path / "a.toml").write_text(setup)

    with pytest.raises(lmmcheck.InputError, match=r"run code|Python"):
        lmmcheck.claims(tmp_path / "a.toml")


def test_cyclic_use_is_rejected(tmp_path):
    (tmp_path / "a.toml").write_text('use = "b.toml"')
    (tmp_path / "b.toml").write_text('use = "a.toml"')

    with pytest.raises(lmmcheck.InputError, match="cycle"):
        lmmcheck.claims(tmp_path / "a.toml")
