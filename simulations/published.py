"""Tables that compare simulated rates with published ones."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import NormalDist, mean

from lmmcheck import StudyResult

# The probability that any cell of a table is marked if both studies have the same true rates.
FAMILYWISE_ALPHA = 0.05
# Both publications print three decimals.
ROUNDING_ERROR = 0.0005

# From the online supplement to Barr, Levy, Scheepers and Tily (2013), at
# https://talklab.psy.gla.ac.uk/simgen/moreresults.html. Each row has the Type I error with 12 and
# 24 items, and then the power.
BARR = {
    (0.01, "maximal_lr"): (0.017, 0.013, 0.118, 0.185),
    (0.01, "maximal_t"): (0.029, 0.017, 0.162, 0.214),
    (0.01, "uncorrelated_lr"): (0.017, 0.013, 0.117, 0.185),
    (0.01, "intercepts_lr"): (0.032, 0.039, 0.164, 0.279),
    (0.01, "intercepts_t"): (0.055, 0.051, 0.228, 0.318),
    (0.1, "maximal_lr"): (0.129, 0.113, 0.371, 0.478),
    (0.1, "maximal_t"): (0.143, 0.120, 0.394, 0.490),
    (0.1, "uncorrelated_lr"): (0.128, 0.112, 0.370, 0.477),
    (0.1, "intercepts_lr"): (0.171, 0.177, 0.419, 0.548),
    (0.1, "intercepts_t"): (0.193, 0.189, 0.447, 0.563),
}
BARR_REPLICATES = 100_000

# Maas and Hox (2005), as copied in the repository jguassimoreira/mh2005_replisim: non-coverage
# with 30, 50 and 100 groups, each averaged over nine cells of 1,000 replicates.
MAAS_HOX = {
    "intercept": (0.064, 0.057, 0.053),
    "x": (0.060, 0.057, 0.050),
    "z": (0.052, 0.051, 0.050),
    "xz": (0.056, 0.052, 0.050),
    "u0": (0.089, 0.074, 0.060),
    "u1": (0.088, 0.072, 0.057),
    "e": (0.058, 0.056, 0.049),
}
MAAS_HOX_REPLICATES = 9_000


@dataclass(frozen=True)
class RateComparison:
    simulated_rate: float
    mcse: float
    published_rate: float
    published_replicate_count: int

    @property
    def z(self) -> float:
        """The difference beyond rounding error, divided by the combined Monte Carlo SE."""
        published_mcse = math.sqrt(
            self.published_rate * (1 - self.published_rate) / self.published_replicate_count
        )
        excess = max(abs(self.simulated_rate - self.published_rate) - ROUNDING_ERROR, 0)
        return excess / math.hypot(self.mcse, published_mcse) if excess else 0.0


def format_barr_table(result: StudyResult) -> str:
    columns = [{"b1": b1, "items": items} for b1 in (0, 0.8) for items in (12, 24)]
    rows = {}
    for (alpha, method), published in BARR.items():
        entries = (result.entry(method, "x", "rejection", column, alpha) for column in columns)
        rows[f"{alpha:.2f}, `{method}`"] = [
            RateComparison(entry.value, entry.mcse or 0, published_rate, BARR_REPLICATES)
            for entry, published_rate in zip(entries, published, strict=True)
        ]
    header = ["Alpha, analysis", "Type I, 12 items", "Type I, 24", "Power, 12", "Power, 24"]
    return f"{_format_table(header, rows)}\n{_format_fit_counts(result)}"


def format_maas_hox_table(result: StudyResult) -> str:
    def iter_comparisons(method: str, contrast: str) -> Iterator[RateComparison]:
        for groups, published_rate in zip((30, 50, 100), MAAS_HOX[contrast], strict=True):
            scenarios = (
                values for values in result.outcome.scenarios if values["groups"] == groups
            )
            cells = [result.entry(method, contrast, "coverage", scenario) for scenario in scenarios]
            mcse = math.hypot(*(cell.mcse or 0 for cell in cells)) / len(cells)
            yield RateComparison(
                1 - mean(cell.value for cell in cells), mcse, published_rate, MAAS_HOX_REPLICATES
            )

    header = ["Parameter", "30 groups", "50", "100"]
    main = {f"`{name}`": list(iter_comparisons("wald", name)) for name in MAAS_HOX}
    other = {
        f"`{name}`, SD scale": list(iter_comparisons("sd_scale", name))
        for name in ("u0", "u1", "e")
    }
    tables = [_format_table(header, main), _format_table(header, other)]
    return "\n".join([*tables, _format_fit_counts(result)])


def _format_fit_counts(result: StudyResult) -> str:
    fits = result.outcome.fits
    attempted = sum(counts.attempted for counts in fits)
    singular = sum(counts.singular for counts in fits)
    return (
        f"We ran {result.outcome.replicates:,} replicates a scenario. Of {attempted:,} fits, "
        f"{sum(counts.failed for counts in fits):,} failed and {singular / attempted:.1%} were "
        "singular.\n"
    )


def _format_table(header: Sequence[str], rows: dict[str, list[RateComparison]]) -> str:
    comparisons = [comparison for row in rows.values() for comparison in row]
    limit = NormalDist().inv_cdf(1 - FAMILYWISE_ALPHA / 2 / len(comparisons))

    def format_cell(comparison: RateComparison) -> str:
        text = f"{comparison.simulated_rate:.3f} / {comparison.published_rate:.3f}"
        return f"**{text}** (z = {comparison.z:.1f})" if comparison.z > limit else text

    lines = [header, [":--", *["--:"] * (len(header) - 1)]]
    lines += [[label, *map(format_cell, row)] for label, row in rows.items()]
    difference_count = sum(comparison.z > limit for comparison in comparisons)
    return "".join(f"| {' | '.join(line)} |\n" for line in lines) + (
        f"\nOurs / published. {difference_count} of {len(comparisons)} cells differ, at z above "
        f"{limit:.2f}. Our Monte Carlo SEs are at most "
        f"{max(comparison.mcse for comparison in comparisons):.4f}.\n"
    )


TABLE_FORMATTERS = {"barr_2013": format_barr_table, "maas_hox_2005": format_maas_hox_table}
