import pytest

from lmmcheck.errors import InputError
from lmmcheck.language import Name
from lmmcheck.model import parse_estimand


def test_a_contrast_has_the_weights_and_settings_as_written():
    estimand = parse_estimand("(mean(arm='b', t=1/4) - slope(t)) / 2")

    (contrast,) = estimand.contrasts
    assert estimand.is_single_contrast
    assert [(part.weight, part.slope_column, part.settings) for part in contrast.quantities] == [
        (0.5, None, (("arm", "b"), ("t", 0.25))),
        (-0.5, "t", ()),
    ]


@pytest.mark.parametrize("texts", [["slope(t)"], ["slope(t)", "slope(x)"]])
def test_a_list_of_any_length_is_a_joint_hypothesis(texts):
    estimand = parse_estimand(texts)

    assert (estimand.is_joint, estimand.is_single_contrast) == (True, False)
    assert [contrast.text for contrast in estimand.contrasts] == texts


@pytest.mark.parametrize(
    ("text", "groups", "effect", "is_icc"),
    [
        ("variance(residual)", [], "(Intercept)", False),
        ("variance(id, 't')", ["id"], "t", False),
        ("icc(school, room)", ["school", "room"], "(Intercept)", True),
    ],
)
def test_a_variance_or_icc_has_its_groups_and_no_contrasts(text, groups, effect, is_icc):
    estimand = parse_estimand(text)

    variance = estimand.variance
    assert (estimand.contrasts, estimand.is_single_contrast) == ((), False)
    assert variance.groups == tuple((Name(group),) for group in groups)
    assert (variance.effect, variance.is_icc) == (effect, is_icc)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (["slope(t)", "variance(id)"], "variance on its own"),
        ("variance(id) / 2", "not one variance or ICC"),
        ("icc(id, id)", "listed twice"),
        (["slope(t)"] * 1_001, "limit is 1,000"),
    ],
)
def test_an_invalid_estimand_is_rejected(source, message):
    with pytest.raises(InputError, match=message):
        parse_estimand(source)
