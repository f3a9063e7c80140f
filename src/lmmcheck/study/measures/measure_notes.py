"""Notes on a method's measures, mostly the reasons why some are absent."""

from collections.abc import Iterator, Sequence

from lmmcheck.exact import NOT_ESTIMABLE_NOTE
from lmmcheck.study.config.study import Study
from lmmcheck.study.measures.accumulators import MethodAccumulator
from lmmcheck.study.outcome import Performance

# By a measure that is absent, and a related one that is present.
_ABSENT_MEASURE_NOTES = {
    ("interval_width", "coverage"): "Some intervals are unbounded, so there is no mean width.",
    ("bias_eliminated_coverage", "coverage"): (
        "There is no bias-eliminated coverage, because the mean estimate is not stable."
    ),
    ("se_ratio", "model_se"): "The estimate does not vary, so there is no SE ratio.",
}


def build_measure_notes(
    study: Study, method: str, accumulator: MethodAccumulator, rows: Sequence[Performance]
) -> Iterator[tuple[str | None, str]]:
    """Yield each note's contrast, or None if it applies to all, and its text."""
    entry = study.methods[method]
    if not accumulator.fitted_count:
        cause = accumulator.failures.most_common(1)[0][0]
        yield None, f"No fit was usable, so it has no measures. {cause}"
        return
    if entry.is_external and "df" not in entry.model_fields_set:
        yield None, "It uses the backend's Satterthwaite df, or if that has none, the normal."
    if entry.test:
        yield None, "Rejection is by the likelihood-ratio test. Any intervals are still Wald's."
    for contrast, estimand in study.select_estimands(method).items():
        used_counts = {row.measure: row.n_used or 0 for row in rows if row.contrast == contrast}
        if not used_counts:
            if entry.function:
                yield contrast, "The function returned nothing for this contrast."
            elif estimand.variance:
                yield contrast, "This is not estimable: the model has no such parameter."
            elif estimand.is_joint and entry.cluster:
                hint = "A joint CR2 test also needs more clusters than lines."
                yield contrast, f"{NOT_ESTIMABLE_NOTE} {hint}"
            else:
                yield contrast, NOT_ESTIMABLE_NOTE
            continue
        if min(used_counts.values()) < accumulator.fitted_count:
            text = "Some data sets could not estimate this contrast, and are left out of it."
            yield contrast, text
        for (measure, related_measure), text in _ABSENT_MEASURE_NOTES.items():
            if measure not in used_counts and used_counts.get(related_measure, 0) > 1:
                yield contrast, text
        if estimand.variance and accumulator.contrasts[contrast].zero_width_count:
            text = "An estimate on its boundary has that one point for its interval, with SE 0."
            yield contrast, text
