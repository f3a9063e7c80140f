"""statsmodels' MixedLM, in a subprocess."""

import math
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

import numpy as np

from lmmcheck.backends.adapters.python_scripts import build_python_script
from lmmcheck.backends.adapters.record_translation import (
    RandomEffectBlock,
    build_random_fields,
    rename_coefficients,
)
from lmmcheck.backends.adapters.translated_case import ColumnParts, TranslatedCase
from lmmcheck.backends.adapters.user_defined import FunctionBackend
from lmmcheck.backends.base import UnsupportedError
from lmmcheck.backends.case import Case, to_column_values
from lmmcheck.data import Factor, get_contrasts
from lmmcheck.language import RandomEffects, Term, Terms, list_variables
from lmmcheck.model import RecordFields, is_constant_within

_SINGLE_GROUP_COLUMN = "_all"  # No column of a TranslatedCase starts with an underscore.
_VERSION = f"statsmodels {version('statsmodels')}"


class StatsmodelsBackend(FunctionBackend):
    is_user_defined = False

    def __init__(self, timeout: float) -> None:
        super().__init__("lmmcheck.backends.adapters.statsmodels:fit_request", timeout)
        self.name, self.version = "statsmodels", _VERSION

    def script(self, case: Case, data_file: str) -> tuple[str, str]:
        translation = TranslatedCase(case)
        call = _build_call(translation)
        arguments = "".join(f", {key}={value!r}" for key, value in call.options.items())
        return build_python_script(
            "import pandas as pd",
            "import statsmodels.formula.api as smf",
            "",
            f"file = pd.read_csv({data_file!r}, dtype=str, keep_default_na=False)",
            f"d = pd.DataFrame({{{_SINGLE_GROUP_COLUMN!r}: [1] * len(file)}})",
            *(_build_column_line(translation, call, name) for name in translation.columns),
            "",
            f"model = smf.mixedlm({call.formula!r}, d{arguments})",
            f"fit = model.fit(reml={case.method == 'REML'})",
            "print(fit.summary())",
            "print('loglik', fit.llf, 'converged', fit.converged, 'scale', fit.scale)",
            "print(fit.fe_params, fit.bse_fe, fit.cov_re, fit.vcomp, sep='\\n')",
        )


@dataclass(frozen=True)
class _MixedLmCall:
    """MixedLM has one grouping factor. It takes one unstructured G for that, and variance
    components within it. Crossed factors are components within a single group of all rows.
    """

    formula: str
    options: Mapping[str, Any]
    outer_group: Term
    unstructured_term: RandomEffects | None
    components: Mapping[str, RandomEffects]
    categories: Mapping[str, list[str]]  # of the factors that need their levels in order


def fit_request(request: dict[str, Any]) -> RecordFields:
    import pandas as pd
    import statsmodels.formula.api as smf

    case = Case.from_request(request)
    translation = TranslatedCase(case)
    try:
        call = _build_call(translation)
        frame = pd.DataFrame({name: translation.get_values(name) for name in translation.columns})
        for name, levels in call.categories.items():
            frame[name] = pd.Categorical(frame[name]).set_categories(levels)
        model = smf.mixedlm(call.formula, frame.assign(**{_SINGLE_GROUP_COLUMN: 1}), **call.options)
        names = _map_patsy_names(translation, translation.spec.formula.fixed, model.exog_names)
        # MixedLM names the random intercept after the grouping column.
        patsy_effect_names = [
            "Intercept" if name_in_patsy == call.options["groups"] else name_in_patsy
            for name_in_patsy in model.data.exog_re_names or ()
        ]
        effects = (
            _map_patsy_names(translation, call.unstructured_term.effects, patsy_effect_names)
            if call.unstructured_term
            else {}
        )
    except UnsupportedError as error:
        return {"unsupported": str(error)}
    fit = model.fit(reml=case.method == "REML")
    blocks = _extract_random_blocks(
        translation, call, fit, list(effects.values()), "blups" in request["wanted"]
    )
    record = rename_coefficients(_build_record(fit, case.alpha), names)
    return record | build_random_fields(translation, blocks)


def _build_call(translation: TranslatedCase) -> _MixedLmCall:
    spec, terms = translation.spec, translation.spec.formula.random
    if not terms or not translation.model.names:
        raise UnsupportedError("MixedLM needs a fixed effect and a random term.")
    if spec.residual_text or spec.weights is not None or spec.formula.offsets:
        raise UnsupportedError("MixedLM has no residual structure, weights or offset.")
    if any(get_contrasts(factor) for factor in translation.get_coded_factors().values()):
        raise UnsupportedError("This adapter gives MixedLM only treatment contrasts.")
    codes = {term.group: translation.get_grouping(term.group).codes for term in terms}
    outer_group = next(
        (
            group
            for group in codes
            if all(is_constant_within(codes[group], inner_codes) for inner_codes in codes.values())
        ),
        (),
    )
    effect_counts = {
        term: len(coded.names)
        for term, coded in zip(terms, translation.model.random_terms, strict=True)
    }
    unstructured_term = max(
        (term for term in terms if term.group == outer_group),
        key=effect_counts.__getitem__,
        default=None,
    )
    components = {
        f"vc{i}": term for i, term in enumerate(t for t in terms if t is not unstructured_term)
    }
    if any(effect_counts[term] > 1 for term in components.values()):
        raise UnsupportedError(
            "MixedLM has correlated effects only in one term, of its outer groups."
        )
    options: dict[str, Any] = {
        "groups": translation.add_factor_column(*outer_group)
        if outer_group
        else _SINGLE_GROUP_COLUMN
    }
    if components or (unstructured_term and unstructured_term.effects.terms):
        options["re_formula"] = (
            translation.translate_terms(unstructured_term.effects) if unstructured_term else "0"
        )
    if components:
        options["vc_formula"] = {
            name: "0 + "
            + (
                ":".join(_list_component_factors(translation, outer_group, term))
                or _SINGLE_GROUP_COLUMN
            )
            for name, term in components.items()
        }
    if not translation.coding.variables.is_complete.all():
        options["missing"] = "drop"
    response = translation.add_numeric_column(spec.formula.response)
    formula = f"{response} ~ {translation.translate_terms(spec.formula.fixed)}"
    categories = {name: list(levels) for name, levels in translation.get_used_levels().items()}
    return _MixedLmCall(formula, options, outer_group, unstructured_term, components, categories)


def _list_component_factors(
    translation: TranslatedCase, outer_group: Term, term: RandomEffects
) -> list[str]:
    """List the factors of its formula: those that divide the outer groups, and then any slope."""
    inner = [
        f"C({translation.add_factor_column(node)})"
        for node in term.group
        if node not in outer_group
    ]
    return inner + [translation.add_variable(node) for node in list_variables(term.effects)]


def _map_patsy_names(
    translation: TranslatedCase, terms: Terms, patsy_names: list[str]
) -> dict[str, str]:
    """Map each of `patsy_names`, in order, to R's name."""

    def format_patsy_name(parts: ColumnParts) -> str:
        labels = []
        for name, level, is_contrast in parts:
            prefix = "T." if is_contrast else ""
            labels.append(name if level is None else f"{name}[{prefix}{level}]")
        return ":".join(labels) or "Intercept"

    names = {
        format_patsy_name(parts): name for parts, name in translation.generate_column_parts(terms)
    }
    if set(names) != set(patsy_names):
        raise UnsupportedError("Its formulas code these factors with other columns than R's do.")
    return {name: names[name] for name in patsy_names}


def _build_record(fit: Any, alpha: float) -> RecordFields:
    names = list(fit.fe_params.index)
    coefficient_count = len(names)
    limits = np.asarray(fit.conf_int(alpha))[:coefficient_count]
    tests = np.column_stack(
        [
            fit.fe_params,
            fit.bse_fe,
            fit.tvalues[:coefficient_count],
            fit.pvalues[:coefficient_count],
            limits,
        ]
    )
    keys = "estimate", "se", "t", "p", "lower", "upper"
    return {
        "version": _VERSION,
        "converged": bool(fit.converged),
        "n_obs": fit.nobs,
        "loglik": fit.llf,
        **({} if fit.reml else {"aic": fit.aic, "bic": fit.bic}),
        "coef": dict(fit.fe_params),
        "se": dict(fit.bse_fe),
        "vcov": np.asarray(fit.cov_params())[:coefficient_count, :coefficient_count],
        "sigma2": fit.scale,
        "residual_params": {},
        "df_method": "normal",
        "t_tests": {
            name: dict(zip(keys, row, strict=True), df=math.inf)
            for name, row in zip(names, tests, strict=True)
        },
        "intervals": {"alpha": alpha, "coef": dict(zip(names, limits, strict=True))},
    }


def _extract_random_blocks(
    translation: TranslatedCase,
    call: _MixedLmCall,
    fit: Any,
    effects: list[str],
    includes_blups: bool,
) -> list[RandomEffectBlock]:
    """`cov_re` and `vcomp` are in the units of the data, unlike the same entries of `params`."""
    rows, blups_by_group = translation.coding.row_indices.tolist(), {}
    groups = (
        translation.get_values(call.options["groups"])
        if call.outer_group
        else (1,) * translation.case.row_count
    )
    if includes_blups:
        try:
            blups_by_group = {group: dict(series) for group, series in fit.random_effects.items()}
        except (ValueError, np.linalg.LinAlgError) as error:
            warnings.warn(f"No BLUPs: {error}", stacklevel=1)
    blups_by_row = {row: blups_by_group[groups[row]] for row in rows if blups_by_group}
    blocks = []
    if call.unstructured_term:
        blups = {row: [*values.values()][: len(effects)] for row, values in blups_by_row.items()}
        blocks.append(
            RandomEffectBlock(
                call.outer_group, effects, np.asarray(fit.cov_re).tolist(), blups or None
            )
        )
    for name, variance in zip(fit.model.exog_vc.names, fit.vcomp, strict=True):
        term, blups = call.components[name], {}
        labels = {
            f"C({c})": translation.get_values(c)
            for c in map(translation.add_factor_column, term.group)
        }
        factors = _list_component_factors(translation, call.outer_group, term) or [
            _SINGLE_GROUP_COLUMN
        ]
        for row, values in blups_by_row.items():
            column = ":".join(f"{f}[{labels[f][row]}]" if f in labels else f for f in factors)
            blups[row] = [values[f"{name}[{column}]"]]
        terms = [effect for _, effect in translation.generate_column_parts(term.effects)]
        blocks.append(RandomEffectBlock(term.group, terms, [[variance]], blups or None))
    return blocks


def _build_column_line(translation: TranslatedCase, call: _MixedLmCall, name: str) -> str:
    column = translation.columns[name]
    if name in translation.derived_columns:
        source = repr(list(to_column_values(column)))
    elif isinstance(column, Factor):
        has_empty_label = "" in column.levels
        source = (
            f"list(file[{name!r}])" if has_empty_label else f"[c or None for c in file[{name!r}]]"
        )
    else:
        source = f"[float(c or 'nan') for c in file[{name!r}]]"
    if name in call.categories:
        source = f"pd.Categorical({source}).set_categories({call.categories[name]})"
    line = f"d[{name!r}] = {source}"
    expression = translation.derived_columns.get(name)
    return line if expression is None else f"{line}  # {expression!r}"
