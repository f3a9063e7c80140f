"""`pytest properties` checks the catalogue on lmmcheck's engine, with a few cases for each."""

from lmmcheck import catalogue_tests, check_properties, shipped_properties

# With this seed the few cases of each tier include one with a term for an F test.
test_engine = catalogue_tests("lmmcheck", examples=4, seed=5, jobs=1)


def test_generator_and_oracle() -> None:
    outcomes = check_properties(prop for prop in shipped_properties() if not prop.uses_fitter)

    assert [outcome.status for outcome in outcomes] == ["pass"] * 3
