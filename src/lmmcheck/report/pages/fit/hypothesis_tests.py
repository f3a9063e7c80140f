"""The tests of a fit: of terms, of contrasts, and of one model against another."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from lmmcheck.report.document import Block, KeyValueList, Paragraph, ReportTable
from lmmcheck.report.formatting import MISSING_TEXT
from lmmcheck.report.pages.fit.number_format import (
    DF_NAMES,
    T_HEADER,
    format_aligned,
    format_confidence_level,
    format_fixed,
    format_p_value,
    format_t_rows,
)

_Record = Mapping[str, Any]


def build_f_test_blocks(tests: _Record, df_method: str) -> list[Block]:
    rows = []
    for term, entry in tests.items():
        test = entry[df_method.replace("-", "_")]
        den_df, statistic = format_fixed(test["den_df"], 1), format_fixed(test["F"], 3)
        rows.append((term, str(entry["num_df"]), den_df, statistic, format_p_value(test["p"])))
    return [ReportTable(("", "NumDF", "DenDF", "F value", "Pr(>F)"), rows)] if rows else []


def build_cr2_blocks(cr2: _Record) -> list[Block]:
    tests = [
        {"estimate": estimate, **{field: cr2[field][name] for field in ("se", "df", "t", "p")}}
        for name, estimate in cr2["coef"].items()
    ]
    rows = [(name, *cells) for name, cells in zip(cr2["coef"], format_t_rows(tests), strict=True)]
    note = f"The fixed part alone, clustered by {cr2['cluster']}, with Satterthwaite df."
    if any(map(math.isnan, cr2["se"].values())):
        note += " A dash marks a coefficient that rests on one cluster, and so has no such error."
    return [Paragraph(note, "note"), ReportTable(("", *T_HEADER), rows)]


def build_contrast_blocks(contrasts: Sequence[_Record]) -> list[Block]:
    blocks: list[Block] = []
    for contrast in contrasts:
        items, alpha = [("Contrast", contrast["contrast"])], contrast["alpha"]
        if contrast["problem"]:
            items.append(("No estimate", contrast["problem"]))
        else:
            for unit, role in contrast["compares"].items():
                items.append(("Compares", f"{role} ({unit})"))
            items += _describe_t_test(contrast, alpha, "Estimate", contrast["df_method"])
        if contrast["cr2"]:
            items += _describe_t_test(contrast["cr2"], alpha, "OLS, CR2", "satterthwaite")
        if contrast["note"]:
            items.append(("Note", contrast["note"]))
        blocks.append(KeyValueList(items))
    return blocks


def _describe_t_test(
    test: _Record, alpha: float, label: str, df_method: str
) -> list[tuple[str, str]]:
    values = [test[field] for field in ("estimate", "se", "lower", "upper")]
    estimate, se, lower, upper = format_aligned(values, [test["se"]])
    interval = f"{format_confidence_level(alpha)} interval {lower} to {upper}"
    statistic = f"t = {format_fixed(test['t'], 3)}, {_format_p_relation(test['p'])}"
    df = DF_NAMES[df_method]
    if math.isfinite(test["df"]):
        df += f" {test['df']:.1f}"
    return [(label, f"{estimate}, SE {se}, {interval}"), ("", f"{statistic}; {df}")]


def _format_p_relation(p_value: float) -> str:
    return f"p = {format_p_value(p_value)}".replace("= <", "< ")


def build_comparison_blocks(comparison: _Record) -> list[Block]:
    formulas, rows = [], []
    for name, model in {"Smaller": comparison["smaller"], "Larger": comparison["larger"]}.items():
        formulas.append((name, ", ".join(filter(None, [model["formula"], model["residual"]]))))
        criteria = (format_fixed(model[key], 3) for key in ("loglik", "aic", "bic"))
        rows.append((name, str(model["n_params"]), *criteria))
    header = (f"By {comparison['method']}", "npar", "logLik", "AIC", "BIC")
    blocks: list[Block] = [KeyValueList(formulas), ReportTable(header, rows)]
    if comparison["problem"]:
        return [*blocks, Paragraph(comparison["problem"], "warning")]
    df, p_relation = comparison["df"], _format_p_relation(comparison["p"])
    summary = f"Chisq = {comparison['statistic']:.3f} on {df} df, {p_relation}."
    blocks.append(Paragraph(summary, "finding"))
    notes = []
    if comparison["distribution"] == "mixture":
        notes.append(
            "One random effect is added, and its variance cannot be negative, so p is from an "
            f"equal mixture of chi-squared on {df - 1} and {df} df."
        )
    if comparison["conservative"]:
        notes.append(
            "This p is conservative (too large): it is from plain chi-squared, though the smaller "
            "model lies on the boundary of the larger."
        )
    if comparison["refitted"]:
        notes.append("Refitted by ML: REML compares only REML fits with one fixed part.")
    if notes:
        blocks.append(Paragraph(" ".join(notes), "note"))
    if components := comparison["variance_explained"]:
        blocks.append(_build_explained_variance_table(components, comparison["explained_by"]))
    return blocks


def _build_explained_variance_table(components: Sequence[_Record], method: str) -> ReportTable:
    smaller_variances = format_aligned(component["smaller"] for component in components)
    larger_variances = format_aligned(component["larger"] for component in components)
    rows = []
    for component, *variances in zip(components, smaller_variances, larger_variances, strict=True):
        proportion = component["explained"]
        percentage = MISSING_TEXT if math.isnan(proportion) else f"{proportion:z.1%}"
        group, term = component["group"] or "Residual", component["term"] or ""
        rows.append((group, term, *variances, percentage))
    header = ("Groups", "Name", "Smaller", "Larger", "Explained")
    return ReportTable(header, rows, (0, 1), f"Variance explained at each level, by {method}")
