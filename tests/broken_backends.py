"""Deliberately broken backends: the engine, with one fault each.

A fault's `expected_properties` must each fail it, with a cause that contains its `cause`.
The docstrings are the descriptions in docs/broken-backends.md.
"""

import pickle
from dataclasses import dataclass, replace
from functools import lru_cache
from zlib import crc32

import numpy as np
from scipy.special import ndtri, stdtr, stdtrit

from lmmcheck.backends import Backend, EngineBackend, read_variances
from lmmcheck.model import build_blup_record, build_random_record
from lmmcheck.validation import ReferenceSolution

ENGINE = EngineBackend()
FAULTS = {}


class StubBackend(Backend):
    def __init__(self, fit_function, name="stub"):
        self.fit_function, self.name = fit_function, name

    def request_fit(self, case, wanted):
        return self.fit_function(case)

    def script(self, case, data_file):
        return ENGINE.script(case, data_file)


@dataclass(frozen=True)
class Fault:
    backend: StubBackend
    description: str
    expected_properties: tuple[str, ...]
    cause: str


def fit_with_engine(case):
    return pickle.loads(_fit_pickled_case(pickle.dumps(replace(case))))


@lru_cache(maxsize=2000)
def _fit_pickled_case(pickled):
    return pickle.dumps(ENGINE.fit(pickle.loads(pickled)))


def register_fault(*expected_properties, cause, when=lambda case: True):
    """The decorated function gets the case and the correct record, and mutates or replaces it."""

    def register_backend(inject_fault):
        def fit_case(case):
            record = fit_with_engine(case)
            if "coef" in record and when(case):
                return inject_fault(case, record) or record
            return record

        name = inject_fault.__name__
        FAULTS[name] = Fault(
            StubBackend(fit_case, name), inject_fault.__doc__, expected_properties, cause
        )
        return inject_fault

    return register_backend


def scale_values(values, factor):
    values.update({name: factor * value for name, value in values.items()})


def build_suboptimal_record(case, record, factor):
    """Return a self-consistent fit at `factor` times the optimal G."""
    solution = ReferenceSolution(case)
    optimum = read_variances(solution.model, record)
    if not optimum.random or len(record["coef"]) != len(solution.model.names):
        return record
    fit = solution.evaluate_at(replace(optimum, random=tuple(factor * g for g in optimum.random)))
    names = solution.model.names
    return {
        **{key: record[key] for key in ("sigma2", "residual_params", "converged")},
        "coef": dict(zip(names, fit.coef, strict=True)),
        "se": dict(zip(names, np.sqrt(fit.vcov.diagonal()), strict=True)),
        "loglik": fit.loglik,
        "random": build_random_record(solution.model, fit.variances),
        "blups": build_blup_record(solution.model, fit.blups),
    }


def get_response(case):
    return case.column(case.response)


def get_group_sizes(case):
    labels = [label for name in case.grouping_columns[:1] for label in case.data[name]]
    return np.unique(np.array(labels, dtype=str), return_counts=True)[1]


def is_balanced(case):
    return len(set(get_group_sizes(case))) == 1


def merge_labels(case, name, fold):
    """Labels that fold to the same text become one group."""
    cells = [label and fold(label) for label in case.data[name]]
    return case.with_column(name, np.array(cells), dict.fromkeys(map(fold, case.factors[name])))


def remove_blups(record):
    return record | {"blups": None}


# The text that users see, so not imported from `Cause`.
DIFFERENT_MODEL, STOPPED_EARLY = "fitted another model", "stopped early"


@register_fault(
    "legal_data_are_fitted", cause=DIFFERENT_MODEL, when=lambda case: ":" in case.formula
)
def drop_last_interaction(case, record):
    """Leaves out the last coefficient of a model with an interaction."""
    return {"coef": dict(list(record["coef"].items())[:-1])}


@register_fault(
    "legal_data_are_fitted", cause=DIFFERENT_MODEL, when=lambda case: "~ 0" in case.formula
)
def add_intercept(case, record):
    """Ignores `0 +`."""
    return fit_with_engine(replace(case, formula=case.formula.replace("~ 0", "~ 1")))


@register_fault("n_obs_counts_the_rows_used", cause="wrong formula for n_obs")
def count_incomplete_rows(case, record):
    """n_obs includes the rows that were dropped."""
    record["n_obs"] = case.row_count


@register_fault(
    "variances_make_a_covariance", cause="variances", when=lambda case: "||" in case.formula
)
def report_covariance_under_double_bar(case, record):
    """Reports a covariance between effects that the model keeps independent."""
    cov = next(iter(record["random"].values()))["cov"]
    cov[0][1] = cov[1][0] = 0.5 * np.sqrt(cov[0][0] * cov[1][1])


@register_fault(
    "variances_make_a_covariance", cause="variances", when=lambda case: case.variance_by
)
def report_variance_ratio(case, record):
    """`sd_ratio` holds ratios of variances."""
    ratios = record["residual_params"]["sd_ratio"]
    ratios.update({level: ratio**2 for level, ratio in ratios.items()})


@register_fault("loglik_follows_from_the_variances", cause="loglik", when=lambda case: case.weights)
def omit_log_weights(case, record):
    """Leaves Σ log w out of the log-likelihood."""
    record["loglik"] -= np.log(case.build_model_matrices().weights).sum() / 2


@register_fault(
    "loglik_follows_from_the_variances", cause=DIFFERENT_MODEL, when=lambda case: case.residual
)
def use_ml_for_reml(case, record):
    """Fits residual structures by ML, whatever is asked."""
    return fit_with_engine(replace(case, method="ML"))


@register_fault(
    "coefficients_are_gls",
    cause="wrong formula for coef",
    when=lambda case: 1 in get_group_sizes(case),
)
def use_ols_with_singletons(case, record):
    """Gives the OLS coefficients if a group has one row."""
    record["coef"] = fit_with_engine(case.with_terms(random=[]))["coef"]


@register_fault(
    "standard_errors_follow_from_the_variances", cause="se", when=lambda case: case.row_count > 100
)
def shrink_ses_in_large_data(case, record):
    """SEs are 3% too small above 100 rows."""
    scale_values(record["se"], 0.97)


@register_fault("standard_errors_follow_from_the_variances", cause="se")
def scale_ses_if_singular(case, record):
    """SEs are 5% too large in singular fits."""
    scale_values(record["se"], 1.05 if record["singular"] else 1)


@register_fault(
    "vcov_follows_from_the_variances", cause="vcov", when=lambda case: case.method == "ML"
)
def report_diagonal_vcov(case, record):
    """Under ML, vcov has no covariances."""
    record["vcov"] = np.diag(np.diag(record["vcov"])) if record["coef"] else []


@register_fault("blups_belong_to_their_labels", cause="wrong formula for blups")
def sort_blup_labels(case, record):
    """Pairs the BLUPs with the labels sorted as text, in which 10 comes before 9."""
    for group, levels in record.get("blups", {}).items():
        record["blups"][group] = dict(zip(sorted(levels), levels.values(), strict=True))


@register_fault("parameters_are_counted", cause="n_params", when=lambda case: "||" in case.formula)
def count_absent_covariance(case, record):
    """Counts a covariance under `||`."""
    record["n_params"] += 1


@register_fault("criteria_follow_from_the_loglik", cause="aic", when=lambda case: case.residual)
def omit_rho_from_aic(case, record):
    """AIC leaves out the residual correlation."""
    record["aic"] -= 2


@register_fault("singular_means_on_the_boundary", cause="wrong formula for singular")
def ignore_perfect_correlation(case, record):
    """A correlation of ±1 is not called singular."""
    record["singular"] = any(0 in np.diag(term["cov"]) for term in record["random"].values())


@register_fault(
    "satterthwaite_df_follow_from_the_variances",
    cause="satterthwaite_df",
    when=lambda case: len(case.grouping_columns) > 1,
)
def use_residual_df_for_two_factors(case, record):
    """Gives n − p for Satterthwaite's df if there are two grouping factors."""
    residual_df = record["n_obs"] - len(record["coef"])
    record["satterthwaite_df"] = dict.fromkeys(record["coef"], residual_df)


@register_fault(
    "kenward_roger_follows_from_the_variances",
    cause="kenward_roger",
    when=lambda case: case.weights and case.method == "REML",
)
def ignore_weights_in_kenward_roger(case, record):
    """Kenward-Roger is that of the unweighted model."""
    record["kenward_roger"] = fit_with_engine(replace(case, weights=None))["kenward_roger"]


@register_fault("t_tests_follow_from_the_estimates", cause="t_tests")
def report_one_sided_p(case, record):
    """A negative estimate gets a one-sided p."""
    for test in record["t_tests"].values():
        test["p"] = stdtr(test["df"], test["t"]) if test["t"] < 0 else test["p"]


@register_fault("f_tests_follow_from_their_hypotheses", cause="f_tests")
def report_wald_as_f(case, record):
    """With three or more df, F is the Wald statistic."""
    for test in record["f_tests"].values():
        test["satterthwaite"]["F"] *= test["num_df"] if test["num_df"] > 2 else 1


@register_fault(
    "intervals_follow_from_the_estimates", cause="intervals", when=lambda case: case.alpha != 0.05
)
def ignore_alpha(case, record):
    """States the level that was asked, and gives 95% intervals."""
    record["intervals"]["coef"] = fit_with_engine(replace(case, alpha=0.05))["intervals"]["coef"]


@register_fault("interval_for_a_balanced_mean_covers", cause="intervals")
def use_one_sided_quantile(case, record):
    """Intervals use the quantile at 1 − α."""
    for name, test in record["t_tests"].items():
        half_width = test["se"] * stdtrit(test["df"], 1 - case.alpha)
        record["intervals"]["coef"][name] = [
            test["estimate"] - half_width,
            test["estimate"] + half_width,
        ]


@register_fault(
    "fit_is_at_the_maximum",
    cause=STOPPED_EARLY,
    when=lambda case: crc32(get_response(case).tobytes()) % 50 == 0,
)
def stop_early_intermittently(case, record):
    """One fit in fifty ends at 40% of the best G."""
    return build_suboptimal_record(case, record, 0.4)


@register_fault("oracle_finds_no_higher_peak", "balanced_fit_is_the_anova", cause=STOPPED_EARLY)
def stop_early(case, record):
    """Every fit ends at half the best G."""
    return build_suboptimal_record(case, record, 0.5)


@register_fault(
    "estimates_are_those_of_the_maximum", cause="not the optimum", when=lambda case: case.weights
)
def ignore_weights(case, record):
    """Reports only coefficients for weighted data, and ignores the weights."""
    return {"coef": fit_with_engine(replace(case, weights=None))["coef"]}


@register_fault(
    "fewer_random_effects_never_fit_better",
    cause=STOPPED_EARLY,
    when=lambda case: "(1 | g)" not in case.formula,
)
def keep_poor_initial_values(case, record):
    """Any model but the random intercept stays at 500 times the best G."""
    return build_suboptimal_record(case, record, 500)


@register_fault(
    "fewer_coefficients_never_fit_better", cause="loglik", when=lambda case: case.method == "ML"
)
def report_penalized_loglik(case, record):
    """The ML log-likelihood has BIC's penalty in it."""
    record["loglik"] -= len(record["coef"]) * np.log(case.row_count)


@register_fault("two_sites_give_the_paired_t_test", cause="satterthwaite_df", when=is_balanced)
def add_one_df(case, record):
    """Balanced data get one df too many."""
    record["satterthwaite_df"] = {name: df + 1 for name, df in record["satterthwaite_df"].items()}


@register_fault("zero_variance_gives_ols", "negative_correlation_fits_better", cause="misreported")
def replace_zero_variance(case, record):
    """A variance of zero is reported as a fifth of σ²."""
    for term in record["random"].values():
        term["cov"] = [[0.2 * record["sigma2"]]] if term["cov"] == [[0]] else term["cov"]


@register_fault("blups_are_shrunken_means", cause="blups", when=is_balanced)
def shrink_blups_further(case, record):
    """In balanced data the BLUPs are shrunk by a further tenth."""
    for levels in record.get("blups", {}).values():
        for effects in levels.values():
            scale_values(effects, 0.9)


@register_fault(
    "gls_is_ols_in_complete_designs", "offsets_leave_the_estimate_unchanged", cause=DIFFERENT_MODEL
)
def skip_first_row(case, record):
    """Reads the first row as a header."""
    return fit_with_engine(case.take_rows(range(1, case.row_count)))


@register_fault("fitted_intercept_is_compound_symmetry", cause="misreported variances")
def report_sd_as_variance(case, record):
    """A lone random intercept's SD is reported as its variance."""
    for term in record["random"].values():
        term["cov"] = np.sqrt(term["cov"]) if len(term["cov"]) == 1 else term["cov"]


@register_fault("fits_coincide_unless_correlation_is_negative", cause="misreported variances")
def report_squared_rho(case, record):
    """The residual correlation is reported squared."""
    if "rho" in record["residual_params"]:
        record["residual_params"]["rho"] **= 2


@register_fault(
    "row_order_is_free", cause=DIFFERENT_MODEL, when=lambda case: case.has_autoregressive_residuals
)
def use_row_order_as_time(case, record):
    """AR(1) takes each group's times in the order of its rows."""
    time, group = case.spec.residual.time.value, case.grouping_columns[-1]
    t, g = case.column(time), case.column(group)
    for label in case.factors[group]:
        t[g == label] = np.sort(t[g == label])
    return fit_with_engine(case.with_column("step", t).with_residual(f"ar1(step | {group})"))


@register_fault(
    "group_labels_are_free", cause=DIFFERENT_MODEL, when=lambda case: case.grouping_columns
)
def fold_label_case(case, record):
    """Group labels that differ only in case or in spaces are merged."""
    folded = merge_labels(case, case.grouping_columns[0], lambda label: label.lower().strip())
    return remove_blups(fit_with_engine(folded))


@register_fault(
    "joined_labels_do_not_collide", cause=DIFFERENT_MODEL, when=lambda case: "g/h" in case.formula
)
def join_nested_labels(case, record):
    """Makes the inner group by pasting the two labels with a colon."""
    cells = [g and h and f"{g}:{h}" for g, h in zip(case.data["g"], case.data["h"], strict=True)]
    joined = case.with_column("gh", np.array(cells), dict.fromkeys(filter(None, cells)))
    record = fit_with_engine(replace(joined, formula=case.formula.replace("g/h)", "g) + (1 | gh)")))
    record["random"]["h:g"] = record["random"].pop("gh")
    return remove_blups(record)


@register_fault(
    "column_names_are_free", cause=DIFFERENT_MODEL, when=lambda case: "unused" in case.data
)
def drop_rows_for_unused_columns(case, record):
    """A missing value in any column of the data drops its row."""
    return fit_with_engine(case.take_rows(np.flatnonzero(~np.isnan(case.column("unused")))))


@register_fault(
    "term_order_is_free", cause="coef", when=lambda case: case.fixed_terms[:1] == ("x",)
)
def sort_names_without_values(case, record):
    """If x comes first, the names of the coefficients are sorted and their values are not."""
    record["coef"] = dict(zip(sorted(record["coef"]), record["coef"].values(), strict=True))


@register_fault(
    "reference_level_is_free", cause=DIFFERENT_MODEL, when=lambda case: "f" in case.factors
)
def sort_levels(case, record):
    """Ignores the given order of a factor's levels."""
    return fit_with_engine(case.with_factors({"f": tuple(sorted(case.factors["f"]))}))


@register_fault("response_is_equivariant", cause=DIFFERENT_MODEL)
def clip_response(case, record):
    """Responses beyond ±40 are clipped."""
    return fit_with_engine(case.with_column(case.response, get_response(case).clip(-40, 40)))


@register_fault(
    "covariate_units_are_free", cause=DIFFERENT_MODEL, when=lambda case: "x" in case.data
)
def scale_without_back_transform(case, record):
    """Standardises a covariate whose SD is not near 1, and does not scale its coefficient back."""
    sd = np.nanstd(case.column("x"))
    return (
        None if 0.75 < sd < 1.6 else fit_with_engine(case.with_column("x", case.column("x") / sd))
    )


@register_fault(
    "covariate_origin_is_free",
    "covariate_far_from_zero",
    cause=DIFFERENT_MODEL,
    when=lambda case: "x" in case.data,
)
def center_without_back_transform(case, record):
    """Centres a covariate whose mean is beyond ±1, and does not move the intercept back."""
    mean = np.nanmean(case.column("x"))
    return (
        None if abs(mean) < 1 else fit_with_engine(case.with_column("x", case.column("x") - mean))
    )


@register_fault(
    "scale_of_weights_is_free",
    "large_weights",
    cause=DIFFERENT_MODEL,
    when=lambda case: case.weights,
)
def clip_large_weights(case, record):
    """Weights above 10 count as 10."""
    return fit_with_engine(case.with_column(case.weights, case.column(case.weights).clip(0, 10)))


@register_fault(
    "incomplete_rows_are_deleted_rows",
    cause=DIFFERENT_MODEL,
    when=lambda case: None in case.data.get("g", ()),
)
def group_missing_labels(case, record):
    """Rows with no group label make a group of their own."""
    labels = [label or "missing" for label in case.data["g"]]
    return remove_blups(
        fit_with_engine(case.with_column("g", labels, [*case.factors["g"], "missing"]))
    )


@register_fault(
    "nesting_is_unique_ids", cause="misreported", when=lambda case: {"g", "id"} <= set(case.data)
)
def swap_variances(case, record):
    """Sorts the variances by the number of levels, and leaves their names."""
    random = record["random"]
    random["g"], random["id"] = random["id"], random["g"]


@register_fault(
    "gaps_in_time_count", cause=DIFFERENT_MODEL, when=lambda case: case.residual == "ar1(t | g)"
)
def close_time_gaps(case, record):
    """Times at which nobody was measured are dropped."""
    steps = np.unique(case.column("t"), return_inverse=True)[1] * 1.0
    return fit_with_engine(
        case.with_column("step", steps + 0 * case.column("t")).with_residual("ar1(step | g)")
    )


@register_fault(
    "direction_of_time_is_free",
    cause=DIFFERENT_MODEL,
    when=lambda case: case.residual == "ar1(t | g)",
)
def drop_times_above_fifteen(case, record):
    """Drops the rows after time 15."""
    return fit_with_engine(case.take_rows(np.flatnonzero(~(case.column("t") > 15))))


@register_fault(
    "response_in_large_units",
    cause=STOPPED_EARLY,
    when=lambda case: np.nanstd(get_response(case)) > 3e3,
)
def stop_early_in_large_units(case, record):
    """Stops early if the SD of the response is over 3,000."""
    return build_suboptimal_record(case, record, 2.5)


@register_fault("response_in_small_units", cause="satterthwaite_df")
def collapse_df_in_small_units(case, record):
    """The df fall to a tenth if σ² is below 1e-9."""
    scale_values(record["satterthwaite_df"], 0.1 if record["sigma2"] < 1e-9 else 1)


@register_fault("response_far_from_zero", cause=DIFFERENT_MODEL)
def use_single_precision(case, record):
    """Holds the response in 32 bits."""
    return fit_with_engine(case.with_column(case.response, get_response(case).astype(np.float32)))


@register_fault("covariate_in_small_units", cause=DIFFERENT_MODEL)
def use_absolute_rank_tolerance(case, record):
    """Drops a covariate as aliased if all its values are below 1e-5."""
    dropped_names = [name for name in case.covariates if np.nanmax(abs(case.column(name))) < 1e-5]
    return (
        {
            "coef": {
                name: value for name, value in record["coef"].items() if name not in dropped_names
            }
        }
        if dropped_names
        else None
    )


@register_fault("random_slope_on_a_calendar_year", cause=STOPPED_EARLY)
def collapse_g_far_from_origin(case, record):
    """G collapses if a random slope's covariate has a mean over 1,000."""
    is_far = any(np.nanmean(case.column(name)) > 1000 for name in case.random_slope_columns)
    return build_suboptimal_record(case, record, 1e-3) if is_far else None


@register_fault("zero_weight_rows_are_deleted_rows", cause="n_obs", when=lambda case: case.weights)
def count_zero_weights(case, record):
    """Rows of weight zero count in n_obs."""
    record["n_obs"] += case.data[case.weights].count(0)


@register_fault("groups_far_apart", cause=STOPPED_EARLY, when=lambda case: case.random_terms)
def limit_variance_ratio(case, record):
    """τ²/σ² cannot exceed 100,000."""
    ratio = next(iter(record["random"].values()))["cov"][0][0] / record["sigma2"]
    return build_suboptimal_record(case, record, 1e5 / ratio) if ratio > 1e5 else None


@register_fault(
    "continuous_time_in_other_units",
    cause="misreported",
    when=lambda case: case.has_continuous_time,
)
def clip_rho(case, record):
    """ρ is reported as at most 0.99."""
    record["residual_params"]["rho"] = min(record["residual_params"]["rho"], 0.99)


@register_fault("aliased_column_is_dropped", cause="n_params")
def count_aliased_columns(case, record):
    """An aliased coefficient counts as a parameter."""
    record["n_params"] += len(record["aliased"])


@register_fault("many_groups", cause=DIFFERENT_MODEL, when=lambda case: case.row_count > 256)
def limit_rows_to_eight_bits(case, record):
    """Reads only the first 256 rows."""
    return remove_blups(fit_with_engine(case.take_rows(range(256))))


@register_fault("covariate_in_large_units", cause="se")
def round_ses_to_six_decimals(case, record):
    """SEs are rounded to six decimals."""
    record["se"] = {name: round(se, 6) for name, se in record["se"].items()}


@register_fault("small_weights", cause=DIFFERENT_MODEL, when=lambda case: case.weights)
def clip_small_weights(case, record):
    """Positive weights below 1e-5 count as 1e-5."""
    weights = case.column(case.weights)
    return fit_with_engine(
        case.with_column(case.weights, np.where(weights > 0, weights.clip(1e-5), weights))
    )


@register_fault(
    "requested_hypotheses_are_tested", cause="f_tests", when=lambda case: case.hypotheses
)
def use_first_hypothesis_row(case, record):
    """Of a requested hypothesis, only the first row is tested."""
    first_row_record = fit_with_engine(
        replace(case, hypotheses={name: rows[:1] for name, rows in case.hypotheses.items()})
    )
    for name, test in record["f_tests"].items():
        test["satterthwaite"] = first_row_record["f_tests"][name]["satterthwaite"]


@register_fault(
    "intervals_follow_from_the_estimates", cause="intervals", when=lambda case: case.weights
)
def use_normal_quantile_with_weights(case, record):
    """Intervals use the normal quantile for weighted data, and t for any other."""
    return fit_with_normal_intervals(case)


@register_fault("parameters_are_counted", cause="n_params", when=lambda case: "||" in case.formula)
def count_by_two_conventions(case, record):
    """Under `||`, and only there, n_params leaves out the coefficients."""
    record["n_params"] -= len(record["coef"])


def fit_rewritten_formula(case, old, new):
    return fit_with_engine(replace(case, formula=case.formula.replace(old, new)))


@register_fault(
    "offset_is_subtracted", cause=DIFFERENT_MODEL, when=lambda case: "offset(" in case.formula
)
def ignore_offsets(case, record):
    """Leaves out `offset()`."""
    return fit_rewritten_formula(case, " + offset(o)", "")


@register_fault(
    "computed_terms_are_columns", cause=DIFFERENT_MODEL, when=lambda case: "log(u)" in case.formula
)
def use_base_ten_log(case, record):
    """Takes `log()` to base 10."""
    return fit_with_engine(case.with_column("u", case.column("u") ** (1 / np.log(10))))


@register_fault(
    "computed_response_is_a_column", cause="loglik", when=lambda case: "sqrt(u) ~" in case.formula
)
def add_jacobian(case, record):
    """Gives the likelihood of a response before its transformation."""
    record["loglik"] -= np.log(2 * case.build_model_matrices().y).sum()


@register_fault("spelling_is_free", cause=DIFFERENT_MODEL, when=lambda case: "- 1" in case.formula)
def ignore_minus_one(case, record):
    """Keeps the intercept under `- 1`."""
    return fit_rewritten_formula(case, " - 1", "")


@register_fault("factor_of_many_levels", cause="coef", when=lambda case: "centre" in case.factors)
def sort_level_columns_as_text(case, record):
    """A factor's columns are in the order of their labels as text, and their names are not."""
    names = [name for name in record["coef"] if name.startswith("centre")]
    record["coef"] |= dict(zip(names, map(record["coef"].get, sorted(names)), strict=True))


@register_fault(
    "interaction_of_three", cause=DIFFERENT_MODEL, when=lambda case: "sex:u:v" in case.formula
)
def drop_three_way_interaction(case, record):
    """Leaves out an interaction of three variables."""
    return fit_rewritten_formula(case, " + sex:u:v", "")


@register_fault(
    "slopes_on_crossed_factors", cause="misreported", when=lambda case: "item" in case.data
)
def drop_second_covariance(case, record):
    """Of two correlated terms, the second is reported without its covariance."""
    term = record["random"]["item"]
    term["cov"] = np.diag(np.diag(term["cov"]))


@register_fault(
    "one_large_group",
    cause=DIFFERENT_MODEL,
    when=lambda case: max(get_group_sizes(case), default=0) > 127,
)
def limit_group_size_to_seven_bits(case, record):
    """Reads only 127 rows of a group."""
    g = case.column("g")
    rows = [row for row in range(case.row_count) if (g[:row] == g[row]).sum() < 127]
    return fit_with_engine(case.take_rows(rows))


@register_fault(
    "whole_number_response", cause="blups", when=lambda case: not np.nansum(get_response(case) % 1)
)
def truncate_blups_to_integers(case, record):
    """The BLUPs of a response in whole numbers are cut to whole numbers."""
    for levels in record.get("blups", {}).values():
        for effects in levels.values():
            effects.update({name: float(int(value)) for name, value in effects.items()})


def fit_with_normal_intervals(case):
    """Return a fit with normal quantiles in its intervals, which is an accepted convention."""
    record, z = fit_with_engine(case), ndtri(1 - case.alpha / 2)
    for name, estimate in record["coef"].items():
        half_width = z * record["se"][name]
        record["intervals"]["coef"][name] = [estimate - half_width, estimate + half_width]
    return record
