"""Running statistics of replicates. They can be added, so memory hardly grows with the count."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from lmmcheck.analysis import MethodEstimates
from lmmcheck.array_types import FloatArray
from lmmcheck.study.measures.bias_eliminated_coverage import CoverageWindow
from lmmcheck.study.measures.running_moments import RunningMeans, RunningMoments
from lmmcheck.study.measures.scores import Scores, list_score_keys
from lmmcheck.study.replicates import Replicates

# A message can quote a replicate's data, so the number of distinct ones is unbounded.
MAX_MESSAGE_COUNT = 10
OTHER_CAUSES = "Other causes."
PLOTTED_INTERVAL_COUNT = 400
# True values that agree to within this differ only by rounding.
_TRUTH_TOLERANCE = 1e-9


@dataclass(frozen=True)
class ContrastAccumulator:
    means: RunningMeans  # of the scores
    moments: RunningMoments  # of the error and the squared model SE
    se_count: int
    zero_width_count: int  # of intervals, as at a variance of zero
    coverage_windows: tuple[CoverageWindow, ...]  # for each alpha
    # (3, up to PLOTTED_INTERVAL_COUNT): the error and the limits at the first alpha
    first_intervals: FloatArray

    @classmethod
    def from_scores(cls, scores: Scores) -> "ContrastAccumulator":
        error, se, intervals = _select_estimated_replicates(scores)
        is_se_missing = np.isnan(se)
        se_count = len(se) - int(np.count_nonzero(is_se_missing))
        squared_se = se**2 if se_count == len(se) else np.where(is_se_missing, 0, se**2)
        moments = RunningMoments.from_values(error, squared_se)
        return cls(
            RunningMeans.from_values(scores.values),
            moments,
            se_count,
            int(np.count_nonzero(intervals[0][1] == intervals[0][2])),
            tuple(CoverageWindow(limits).narrow_window(moments) for limits in intervals),
            intervals[0][:, :PLOTTED_INTERVAL_COUNT].copy(),
        )

    def __add__(self, later: "ContrastAccumulator") -> "ContrastAccumulator":
        moments = self.moments + later.moments
        window_pairs = zip(self.coverage_windows, later.coverage_windows, strict=True)
        remaining_count = PLOTTED_INTERVAL_COUNT - self.first_intervals.shape[1]
        return ContrastAccumulator(
            self.means + later.means,
            moments,
            self.se_count + later.se_count,
            self.zero_width_count + later.zero_width_count,
            tuple((first + second).narrow_window(moments) for first, second in window_pairs),
            np.hstack([self.first_intervals, later.first_intervals[:, :remaining_count]]),
        )

    def restore_coverage_windows(self, all_scores: Iterable[Scores]) -> "ContrastAccumulator":
        """Read `all_scores`, of every replicate, only if the mean has left a window."""
        if all(window.contains_mean(self.moments) for window in self.coverage_windows):
            return self
        blocks = [_select_estimated_replicates(scores)[2] for scores in all_scores]
        windows = tuple(CoverageWindow(np.hstack(limits)) for limits in zip(*blocks, strict=True))
        return replace(self, coverage_windows=windows)


def _select_estimated_replicates(scores: Scores) -> tuple[FloatArray, FloatArray, list[FloatArray]]:
    """Return their error, their SE and, for each alpha, the rows of a `CoverageWindow`."""
    arrays = [scores.error, scores.se, scores.lower, scores.upper]
    if (is_missing := np.isnan(scores.error)).any():
        arrays = [values[..., ~is_missing] for values in arrays]
    error, se, lower, upper = arrays
    return error, se, [np.array([error, *limits]) for limits in zip(lower, upper, strict=True)]


@dataclass(frozen=True)
class PairAccumulator:
    """Of two methods for one contrast, on the replicates where both have a value."""

    differences: RunningMeans  # of the scores
    errors: RunningMoments

    @classmethod
    def from_scores(
        cls, first: Scores, second: Scores, alphas: Sequence[float]
    ) -> "PairAccumulator":
        paired_count = len(list_score_keys(alphas, paired=True))
        differences = first.values[:paired_count] - second.values[:paired_count]
        is_missing = np.isnan(differences[0])
        selection = ~is_missing if is_missing.any() else slice(None)
        return cls(
            RunningMeans.from_values(differences),
            RunningMoments.from_values(first.error[selection], second.error[selection]),
        )

    def __add__(self, other: "PairAccumulator") -> "PairAccumulator":
        return PairAccumulator(self.differences + other.differences, self.errors + other.errors)


@dataclass(frozen=True)
class MethodAccumulator:
    attempted_count: int
    singular_count: int
    failures: Counter[str]
    contrasts: Mapping[str, ContrastAccumulator]

    @classmethod
    def from_fits(cls, fits: MethodEstimates, scores: Mapping[str, Scores]) -> "MethodAccumulator":
        return cls(
            len(fits.failure_reason),
            int(np.count_nonzero(fits.is_singular)),
            _limit_message_count(Counter(filter(None, fits.failure_reason.tolist()))),
            {name: ContrastAccumulator.from_scores(scores[name]) for name in scores},
        )

    @property
    def fitted_count(self) -> int:
        return self.attempted_count - self.failures.total()

    def __add__(self, later: "MethodAccumulator") -> "MethodAccumulator":
        return MethodAccumulator(
            self.attempted_count + later.attempted_count,
            self.singular_count + later.singular_count,
            _limit_message_count(self.failures + later.failures),
            {name: self.contrasts[name] + later.contrasts[name] for name in self.contrasts},
        )


def _limit_message_count(failures: Counter[str]) -> Counter[str]:
    if len(failures) <= MAX_MESSAGE_COUNT:
        return failures
    specific_failures = [pair for pair in failures.most_common() if pair[0] != OTHER_CAUSES]
    retained = Counter(dict(specific_failures[: MAX_MESSAGE_COUNT - 1]))
    return retained + Counter({OTHER_CAUSES: failures.total() - retained.total()})


@dataclass(frozen=True)
class TruthAccumulator:
    """Of the true value of each row of a contrast."""

    count: int
    total: FloatArray
    minimum: FloatArray
    maximum: FloatArray

    @classmethod
    def from_values(cls, values: FloatArray, count: int) -> "TruthAccumulator":
        return cls(count, count * values.mean(axis=0), values.min(axis=0), values.max(axis=0))

    def __add__(self, other: "TruthAccumulator") -> "TruthAccumulator":
        return TruthAccumulator(
            self.count + other.count,
            self.total + other.total,
            np.minimum(self.minimum, other.minimum),
            np.maximum(self.maximum, other.maximum),
        )

    @property
    def varies(self) -> bool:
        return bool((self.maximum - self.minimum > _TRUTH_TOLERANCE * np.abs(self.maximum)).any())

    @property
    def values(self) -> tuple[float, ...]:
        return tuple(np.clip(self.total / self.count, self.minimum, self.maximum).tolist())


@dataclass(frozen=True)
class MeasureAccumulator:
    """Of one scenario."""

    replicate_count: int
    methods: Mapping[str, MethodAccumulator]
    truths: Mapping[str, TruthAccumulator]
    pairs: Mapping[tuple[str, str, str], PairAccumulator]  # by method, earlier method and contrast

    @classmethod
    def from_replicates(
        cls, replicates: Replicates, alphas: Sequence[float]
    ) -> "MeasureAccumulator":
        count, truths, fits = replicates.replicate_count, replicates.truths, replicates.methods
        scores = {
            method: {
                contrast: _compute_scores(replicates, method, contrast, alphas)
                for contrast in fits[method].estimates
            }
            for method in fits
        }
        pairs = {
            (method, versus, contrast): PairAccumulator.from_scores(
                scores[method][contrast], scores[versus][contrast], alphas
            )
            for versus, method in combinations(scores, 2)
            for contrast in scores[method]
            if contrast in scores[versus]
        }
        return cls(
            count,
            {method: MethodAccumulator.from_fits(fits[method], scores[method]) for method in fits},
            {name: TruthAccumulator.from_values(values, count) for name, values in truths.items()},
            pairs,
        )

    def __add__(self, later: "MeasureAccumulator") -> "MeasureAccumulator":
        """A method that was aborted is absent from `later`."""
        methods = {name: self.methods[name] + later.methods[name] for name in later.methods}
        pairs = {key: self.pairs[key] + later.pairs[key] for key in later.pairs}
        return MeasureAccumulator(
            self.replicate_count + later.replicate_count,
            {**self.methods, **methods},
            {name: self.truths[name] + later.truths[name] for name in self.truths},
            {**self.pairs, **pairs},
        )

    def restore_coverage_windows(
        self, read_replicates: Callable[[], Iterable[Replicates]], alphas: Sequence[float]
    ) -> "MeasureAccumulator":
        """Make a second pass for each bias-eliminated coverage that one pass could not count."""

        def iterate_scores(method: str, contrast: str) -> Iterable[Scores]:
            for replicates in read_replicates():
                if method in replicates.methods:
                    yield _compute_scores(replicates, method, contrast, alphas)

        methods = {}
        for method, accumulator in self.methods.items():
            contrasts = {
                name: contrast.restore_coverage_windows(iterate_scores(method, name))
                for name, contrast in accumulator.contrasts.items()
            }
            methods[method] = replace(accumulator, contrasts=contrasts)
        return replace(self, methods=methods)


def _compute_scores(
    replicates: Replicates, method: str, contrast: str, alphas: Sequence[float]
) -> Scores:
    estimates = replicates.methods[method].estimates[contrast]
    return Scores.from_estimates(estimates, replicates.truths[contrast][:, 0], alphas)
