"""The protocol of a study, in the order of ADEMP (Morris, White and Crowther 2019)."""

from collections.abc import Iterator

from lmmcheck.report.document import Block, Heading, KeyValueList, Paragraph
from lmmcheck.report.versions import format_versions
from lmmcheck.study import BIAS_TOLERANCE, MEASURES, RATE_PRECISION, RATE_TOLERANCE, StudyOutcome

_MEASURE_DEFINITIONS = {
    "bias": "the mean of estimate − truth",
    "empirical_se": "the SD of estimate − truth",
    "model_se": "the root mean square of the SE that the method reports",
    "se_ratio": "the model SE over the empirical SE",
    "mse": "the mean of (estimate − truth)²",
    "coverage": "the share of intervals that hold the truth",
    "rejection": "the share of tests that reject zero: the size under a true null, else the power",
    "interval_width": "its mean",
    "bias_eliminated_coverage": "the share of intervals that hold the truth plus the bias",
    "noncoverage_below": "the share of intervals that lie wholly below it",
    "noncoverage_above": "the share of intervals that lie wholly above it",
    "design_effect": "the variance of the estimate over what independent rows would give",
    "effective_sample_size": "the rows over the design effect",
    "gls_se": "the SE that known variances would give",
    "residual_variance": "the expectation of the s² of OLS",
}


def build_protocol(outcome: StudyOutcome) -> Iterator[Block]:
    yield Heading("Protocol", is_appendix=True)
    yield Heading("Aims", 2)
    yield Paragraph(outcome.aim or outcome.title)
    yield Heading("Data", 2)
    yield KeyValueList(list(outcome.data.items()))
    yield Heading("Estimands", 2)
    yield from _describe_estimands(outcome)
    yield Heading("Methods", 2)
    yield from _describe_methods(outcome)
    yield Heading("Performance measures", 2)
    yield from _describe_measures(outcome)
    yield Heading("Reproducibility", 2)
    items = [("Replicates", f"{outcome.replicates:,}")] if outcome.replicates else []
    yield KeyValueList([*items, ("Seed", str(outcome.seed)), ("Versions", format_versions())])


def _describe_estimands(outcome: StudyOutcome) -> Iterator[Block]:
    declared_contrasts = {truth.contrast for truth in outcome.truths if truth.stated}
    items = []
    for contrast in outcome.contrasts:
        text = "; ".join(contrast.text)
        if contrast.joint:
            text = f"joint test of {text}"
        if contrast.name in declared_contrasts:
            text += " (true value as stated in the study)"
        items.append((contrast.name, text))
    yield KeyValueList(items)
    if any(truth.varies for truth in outcome.truths):
        yield Paragraph(
            "A true value marked (mean) differs between replicates. The measures use each "
            "estimate less the truth of its own replicate.",
            "note",
        )


def _describe_methods(outcome: StudyOutcome) -> Iterator[Block]:
    items = []
    for method in outcome.methods:
        options = (f"{key} = {value}" for key, value in method.options.items())
        items.append((method.name, "; ".join(filter(None, [method.formula, *options]))))
    yield KeyValueList(items)
    yield Paragraph(
        "Unless stated, a formula is fitted by REML, which is OLS if it has no covariance model. "
        "Means and slopes get t and F tests on Satterthwaite's df, and variances get Wald "
        "intervals on the log scale.",
        "note",
    )


def _describe_measures(outcome: StudyOutcome) -> Iterator[Block]:
    measures = {row.measure for row in outcome.performance}
    items = [
        (label, _MEASURE_DEFINITIONS[name]) for name, label in MEASURES.items() if name in measures
    ]
    yield KeyValueList([*items, ("Alpha", ", ".join(f"{alpha:g}" for alpha in outcome.alphas))])

    def format_band(tolerance: float) -> str:
        nominal = 100 * outcome.alphas[0]
        return f"{nominal * (1 - tolerance):.3g}% to {nominal * (1 + tolerance):.3g}%"

    yield Paragraph(
        "A method is right if its interval misses, or its test rejects a true null, "
        f"{format_band(RATE_TOLERANCE)} of the time. With more errors it is too confident, and "
        f"with fewer too cautious. It is biased if its bias exceeds {BIAS_TOLERANCE} true "
        "SEs. Exact values decide where there are some. Otherwise a method is wrong only beyond "
        "Monte Carlo error, and right if it is not wrong and the 95% interval of its error rate "
        f"lies within {format_band(RATE_PRECISION)}. A likelihood-ratio test is judged by its "
        "size alone. Singular fits are used, and failed fits are not.",
        "note",
    )
