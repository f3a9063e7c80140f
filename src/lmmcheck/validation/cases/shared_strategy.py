"""The Hypothesis strategy for the cases that most properties share.

The columns are `y`; the groups `g`, `h` and `k`; the row-level covariates `x` and `t`, and the
group-level `z`; the row-level factors `f` and `side`, the group-level `trt` and `s`, and `visit`;
and the weights `w`. A case has only the columns that its model uses.

The order of the draws and of the table entries determines the cases of a seed.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from string import ascii_lowercase
from typing import Any, TypeVar

import numpy as np
from hypothesis import strategies as st

from lmmcheck.array_types import FloatArray, IntArray
from lmmcheck.backends import Case
from lmmcheck.language import EstimationMethod, TimeScale
from lmmcheck.model import (
    STRUCTURES,
    ModelMatrices,
    ResidualTerm,
    Structure,
    Variances,
    get_structure,
)
from lmmcheck.oracle import build_dense_matrices

Choice = TypeVar("Choice")

_TIME_COLUMNS = {TimeScale.NONE: "1", TimeScale.CATEGORICAL: "visit"}


@dataclass(frozen=True)
class _CovarianceModel:
    random_terms: tuple[str, ...] = ()
    structure_name: str | None = None
    variance_by: str | None = None
    min_group_size: int = 2  # of a complete group, for the parameters to be estimable

    @property
    def time_scale(self) -> TimeScale:
        name = self.structure_name
        return get_structure(name).time_scale if name else TimeScale.NONE

    @property
    def residual(self) -> str | None:
        time_column = _TIME_COLUMNS.get(self.time_scale, "t")
        return self.structure_name and f"{self.structure_name}({time_column} | g)"

    @property
    def has_variance_per_visit(self) -> bool:
        return self.time_scale is TimeScale.CATEGORICAL or self.variance_by == "visit"


def _build_random_model(*terms: str, min_group_size: int = 2) -> _CovarianceModel:
    return _CovarianceModel(terms, min_group_size=min_group_size)


# An entry is repeated to increase its probability.
_WEIGHTED_MODELS = (
    *[_build_random_model("(1 | g)")] * 7,
    *[
        _build_random_model("(1 + t | g)", min_group_size=5),
        _build_random_model("(1 + x | g)", min_group_size=5),
    ]
    * 2,
    *[_build_random_model("(1 + x || g)", min_group_size=5)] * 2,
    _build_random_model("(0 + x | g)", min_group_size=3),
    _build_random_model("(1 + side | g)", min_group_size=6),
    _build_random_model("(1 + t + x | g)", min_group_size=8),
    *[
        _build_random_model("(1 | g/h)", min_group_size=5),
        _build_random_model("(1 | g)", "(1 | k)", min_group_size=4),
    ]
    * 3,
    _build_random_model("(1 + x | g)", "(1 | g:h)", min_group_size=7),
    _build_random_model("(1 | g/h)", "(1 | k)", min_group_size=6),
    *[_CovarianceModel((), "cs"), _CovarianceModel((), "ar1", min_group_size=4)] * 2,
    _CovarianceModel((), "car1", min_group_size=4),
    _CovarianceModel((), "un"),
    _CovarianceModel((), "un", min_group_size=3),
    _CovarianceModel((), "ar1", variance_by="visit", min_group_size=3),
    _CovarianceModel(("(1 | g)",), "ar1", min_group_size=6),
    _CovarianceModel(("(1 | g)",), variance_by="s", min_group_size=4),
    _CovarianceModel(variance_by="s"),
)
_DEFAULT_MIN_GROUP_SIZE = 4  # for a registered structure with no entry above
_FIXED_PARTS = (
    "1",
    "x",
    *["trt + x"] * 2,
    "t",
    "f",
    "f + x",
    "trt + t + trt:t",
    "z + x + t",
    "trt + f + trt:f",
    "trt + f + x + z + f:x",
    "0 + f",
    "0 + x",
    "0",
)
_METHODS: tuple[EstimationMethod, ...] = ("REML", "REML", "REML", "ML", "ML")
_GROUP_COUNTS = (6, 7, 8, 8, 9, 10, 10, 11, 12, 12, 14, 16, 21, 4, 5, 34, 52)
# In residual SDs. The small ones often give an optimum on the boundary.
_RANDOM_EFFECT_SDS = (1.0, 1.0, 1.5, 2.0, 0.7, 0.7, 0.5, 0.35, 4.0, 0.2, 0.0)
_MAX_RANDOM_EFFECT_COUNT = 4
_CORRELATIONS = (0.3, 0.5, 0.7, 0.85, 0.0, -0.3, -0.6)
_MAX_HALVING_COUNT = 10  # of a correlation for which R is not positive definite
_MAX_ROW_COUNT = 200
# These collide if case, accents or spaces are folded, or if they are read as numbers or as missing.
_CONFUSABLE_LABELS = (
    *("a", "A", "a ", "NA", "é", "e\u0301", "1"),
    *("01", "1.0", "None", "体", "a b", "a_b", "a.b"),
)


def format_letter_label(index: int) -> str:
    """Return a, b, ..., z, aa, bb, ..."""
    cycle, position = divmod(index, len(ascii_lowercase))
    return ascii_lowercase[position] * (1 + cycle)


def _format_confusable_label(index: int) -> str:
    cycle, position = divmod(index, len(_CONFUSABLE_LABELS))
    return _CONFUSABLE_LABELS[position] + "'" * cycle


_LABEL_FORMATS: tuple[Callable[[int], str], ...] = (
    *[format_letter_label] * 3,
    lambda index: str(index + 8),  # As text, 10 sorts before 9.
    lambda index: f"u{99 - index}",
    _format_confusable_label,
)


@dataclass(frozen=True)
class _Sampler:
    draw: st.DrawFn

    def choose_from(self, choices: Sequence[Choice]) -> Choice:
        return self.draw(st.sampled_from(choices))

    def draw_event(self, *, one_in: int) -> bool:
        return self.draw(st.integers(1, one_in)) == one_in


@st.composite
def mixed_models(draw: st.DrawFn) -> Case:
    """A strategy for well-scaled data of 10 to 200 rows, with any kind of model.

    Returns
    -------
    SearchStrategy of Case
        The cases that `pool_property` uses, including those that are not well posed.
    """
    sampler = _Sampler(draw)
    covariance = sampler.choose_from(_list_covariance_models())
    fixed_part = sampler.choose_from(_FIXED_PARTS)
    rng = np.random.default_rng([draw(st.integers(0, 99)) for _ in range(3)])
    columns = _draw_design_columns(sampler, rng, covariance)
    weights = _draw_weights(sampler, rng, len(columns["g"]))
    case = Case(
        "y ~ 1",
        data={},
        factors={},
        method=sampler.choose_from(_METHODS),
        weights=None if weights is None else "w",
        residual=covariance.residual,
        variance_by=covariance.variance_by,
        alpha=sampler.choose_from((0.05, 0.05, 0.05, 0.1, 0.01)),
    ).with_terms(fixed=[fixed_part], random=covariance.random_terms)
    case = _add_used_columns(case, columns | {"w": weights}, sampler.choose_from(_LABEL_FORMATS))
    case = case.with_column("y", _draw_response(sampler, rng, case.build_model_matrices()))
    return _perturb_rows(sampler, rng, case, can_repeat=covariance.time_scale is TimeScale.NONE)


def _list_covariance_models() -> list[_CovarianceModel]:
    """Every registered structure is drawn, with or without an entry in `_WEIGHTED_MODELS`."""
    weighted_names = {model.structure_name for model in _WEIGHTED_MODELS}
    return [
        *_WEIGHTED_MODELS,
        *(
            _CovarianceModel((), name, min_group_size=_DEFAULT_MIN_GROUP_SIZE)
            for name in STRUCTURES
            if name not in weighted_names
        ),
    ]


def _draw_design_columns(
    sampler: _Sampler, rng: np.random.Generator, covariance: _CovarianceModel
) -> dict[str, Any]:
    group_count, min_size = sampler.choose_from(_GROUP_COUNTS), covariance.min_group_size
    group_size = min_size + sampler.choose_from((0, 1, 1, 2, 2, 3, 4, 10))
    if covariance.has_variance_per_visit:
        group_count, group_size = group_count + 8, min_size + group_size % 2
    group_size = max(min_size, min(group_size, _MAX_ROW_COUNT // group_count))
    group_count = min(group_count, _MAX_ROW_COUNT // group_size)
    balance = sampler.choose_from(("equal", "equal", "unequal", "unequal", "unequal", "singletons"))
    has_ties, level_count = sampler.draw_event(one_in=4), sampler.choose_from((3, 3, 4, 5))
    columns = _generate_design_columns(rng, group_count, group_size, balance, has_ties, level_count)
    if covariance.time_scale is TimeScale.CONTINUOUS:
        columns["t"] = (columns["t"] + rng.uniform(0, 0.6, len(columns["t"]))).round(2)
    return columns


def _generate_design_columns(
    rng: np.random.Generator,
    group_count: int,
    group_size: int,
    balance: str,
    has_ties: bool,
    level_count: int,
) -> dict[str, Any]:
    """An integer column holds the codes of a factor. `level_count` is that of `f`."""
    sizes = np.full(group_count, group_size)
    if balance != "equal":
        sizes -= rng.integers(0, group_size // 2 + 1, group_count)
    if balance == "singletons":
        sizes[rng.choice(group_count, 1 + group_count // 6, replace=False)] = 1
    g = np.repeat(np.arange(group_count), sizes)
    visit = np.concatenate([np.sort(rng.permutation(group_size)[:size]) for size in sizes])
    x = rng.normal(size=len(g)) + rng.normal(0, 0.5, group_count)[g]

    def assign_levels(count: int) -> IntArray:
        return rng.permutation(len(g)) % count

    return {
        "y": np.zeros(len(g)),
        "g": g,
        "h": visit % (3 if group_size > 5 else 2),
        "k": visit if balance == "equal" else assign_levels(5 + group_count % 3),
        "x": x.round(0 if has_ties else 2) + 0.0,  # Adding 0.0 turns -0.0 into 0.0.
        "t": visit + 1.0,
        "z": rng.normal(2, 1, group_count).round(1)[g],
        "f": assign_levels(level_count),
        "side": visit % 2,
        "trt": g % 2,
        "s": (g // 2) % 2,
        "visit": visit,
    }


def _draw_weights(sampler: _Sampler, rng: np.random.Generator, row_count: int) -> FloatArray | None:
    kind = sampler.choose_from((*[None] * 6, "integer", "fractional"))
    weights = rng.integers(1, 6, row_count).astype(float)
    if kind is None:
        return None
    return weights if kind == "integer" else (weights**1.5 / 4).round(2)


def _add_used_columns(
    case: Case, columns: dict[str, Any], format_label: Callable[[int], str]
) -> Case:
    used_names = case.spec.names
    for name, values in columns.items():
        if name not in used_names:
            continue
        if values.dtype.kind == "f":
            case = case.with_column(name, values)
        else:
            levels = [format_label(code) for code in range(values.max() + 1)]
            case = case.with_column(name, np.array(levels, dtype=object)[values], levels)
    return case.drop_unused_data()


def _draw_response(sampler: _Sampler, rng: np.random.Generator, model: ModelMatrices) -> FloatArray:
    sds = [sampler.choose_from(_RANDOM_EFFECT_SDS) for _ in range(_MAX_RANDOM_EFFECT_COUNT)]
    rho, scale = sampler.choose_from(_CORRELATIONS), sampler.choose_from((1, 1, 0.3, 10))
    stratum_count = model.residual_term.stratum_count
    variances = Variances(
        tuple(_build_random_covariances(model, iter(sds), rho)),
        rng.uniform(0.5, 2, stratum_count) if stratum_count > 1 else np.ones(1),
        _build_residual_correlation(model.residual_term, rho),
    )
    v = build_dense_matrices(model, variances).v
    mean = rng.normal(0, 2, len(model.names)) @ model.x[0]
    y = scale * (mean + np.linalg.cholesky(v) @ rng.normal(size=len(v)))
    return np.asarray(y.round(1 if sampler.draw_event(one_in=6) else 4))


def _build_random_covariances(
    model: ModelMatrices, sds: Iterator[float], rho: float
) -> Iterator[FloatArray]:
    for term in model.random_terms:
        scales = np.array([next(sds) for _ in term.names]) / np.maximum(term.z[0].std(axis=1), 1)
        identity = np.eye(len(scales))
        correlations = identity + (1 - identity) * rho / max(len(scales) - 1, 2)
        yield np.outer(scales, scales) * correlations


def _build_residual_correlation(residual: ResidualTerm, rho: float) -> FloatArray | None:
    """Return a valid `Variances.correlation` that gives adjacent rows about `rho`."""
    structure = residual.structure
    if residual.group is None:
        return None
    if structure.is_unstructured:
        strata = np.arange(residual.stratum_count)
        return np.asarray(rho ** np.abs(np.subtract.outer(strata, strata)))
    if structure.is_exchangeable and rho < 0:
        return np.asarray(rho / np.bincount(residual.group.codes).max())
    candidates = structure.get_initial_parameters(rho / 2.0 ** np.arange(_MAX_HALVING_COUNT))
    valid_candidates = (
        parameters
        for parameters in candidates
        if _is_positive_definite(structure, parameters, residual)
    )
    return structure.to_correlation(next(valid_candidates))


def _is_positive_definite(
    structure: Structure, parameters: FloatArray, residual: ResidualTerm
) -> bool:
    """Test the matrix of all distinct times, of which each group's is a submatrix."""
    if residual.time is None:
        return True
    times = np.unique(residual.time)[None, None]
    correlations = structure.build_matrices(parameters[None], times, np.ones_like(times, bool))
    return bool(np.linalg.eigvalsh(correlations).min() > 0)


def _perturb_rows(
    sampler: _Sampler, rng: np.random.Generator, case: Case, *, can_repeat: bool
) -> Case:
    """Duplicate rows, shuffle them and set cells to missing, each in a fraction of the cases."""
    row_indices = np.arange(case.row_count)
    if sampler.draw_event(one_in=6) and can_repeat:
        row_indices = np.sort(np.append(row_indices, rng.choice(row_indices, 3)))
    if sampler.draw_event(one_in=2):
        row_indices = rng.permutation(row_indices)
    case = case.take_rows(row_indices)
    if sampler.draw_event(one_in=6):
        for name in ["y", *case.covariates[:1]]:
            missing_indices = rng.integers(case.row_count, size=2).tolist()
            case = case.with_cells(name, dict.fromkeys(missing_indices))
    return case
