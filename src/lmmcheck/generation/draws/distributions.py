"""The distributions that expressions draw from, and the standardized ones of effects."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from lmmcheck.array_types import FloatArray
from lmmcheck.errors import InputError, suggest_name
from lmmcheck.generation.draws.normal_draws import draw_standard_normal
from lmmcheck.language import Call, Name, Node, bind_arguments, format_expression

# Above this, a float64 cannot represent every integer.
_MAX_EXACT_INTEGER = 2.0**53


@dataclass(frozen=True)
class DistributionFamily:
    parameters: tuple[str, ...]
    sample: Callable[..., Any]  # (generator, shape, *parameters) -> draws
    requirement: str = "finite arguments"
    are_arguments_valid: Callable[..., Any] = lambda *_: True
    defaults: tuple[float, ...] = ()  # for a call with no argument
    is_symmetric: bool = False
    expectation: str = ""  # in terms of the parameters
    # (base family, expression in u), where the base's default draw u uses the same random numbers.
    standard: tuple[str, str] | None = None

    def evaluate_arguments(
        self, call: Call, evaluate: Callable[[Node], FloatArray]
    ) -> list[FloatArray]:
        if self.defaults and not call.arguments and not call.keywords:
            return [np.full((1, 1), default) for default in self.defaults]
        values = [evaluate(node) for node in bind_arguments(call, *self.parameters)]
        if not all(np.isfinite(argument).all() for argument in values) or not np.all(
            self.are_arguments_valid(*values)
        ):
            usage = f"{call.function}({', '.join(self.parameters)})"
            raise InputError(
                f"An argument of {format_expression(call)} is out of range. Give {usage} "
                f"{self.requirement}."
            )
        return values


def _is_integer(x: FloatArray) -> Any:
    return (x == np.round(x)) & (np.abs(x) < _MAX_EXACT_INTEGER)


def _is_probability(p: FloatArray) -> Any:
    return (p >= 0) & (p <= 1)


def _build_positive_family(
    parameters: Sequence[str], sample: Callable[..., Any], **options: Any
) -> DistributionFamily:
    requirement = f"{' and '.join(parameters)} above 0"
    return DistributionFamily(
        tuple(parameters), sample, requirement, lambda *xs: all(x.min() > 0 for x in xs), **options
    )


DRAW_FAMILIES = {
    "normal": DistributionFamily(
        ("mean", "sd"),
        lambda rng, size, mean, sd: _shift_and_scale(draw_standard_normal(rng, size), mean, sd),
        "an sd of 0 or more",
        lambda _, sd: sd >= 0,
        defaults=(0, 1),
        expectation="mean",
        standard=("normal", "mean + sd * u"),
    ),
    "uniform": DistributionFamily(
        ("low", "high"),
        lambda rng, size, low, high: _shift_and_scale(rng.random(size), low, high - low),
        "low ≤ high",
        np.less_equal,
        defaults=(0, 1),
        expectation="(low + high) / 2",
        standard=("uniform", "low + (high - low) * u"),
    ),
    "integers": DistributionFamily(
        ("low", "high"),
        lambda rng, size, low, high: rng.integers(
            low.astype(np.int64), high.astype(np.int64), size, endpoint=True
        ),
        "integers with low ≤ high",
        lambda low, high: _is_integer(low) & _is_integer(high) & (low <= high),
        expectation="(low + high) / 2",
    ),
    "bernoulli": DistributionFamily(
        ("p",),
        lambda rng, size, p: rng.random(size) < p,
        "p from 0 to 1",
        _is_probability,
        expectation="p",
        standard=("uniform", "u < p"),
    ),
    "binomial": DistributionFamily(
        ("size", "p"),
        lambda rng, size, trials, p: rng.binomial(trials.astype(np.int64), p, size),
        "an integer size of 0 or more, and p from 0 to 1",
        lambda trials, p: _is_integer(trials) & (trials >= 0) & _is_probability(p),
        expectation="size * p",
    ),
    "poisson": DistributionFamily(
        ("mean",),
        lambda rng, size, mean: rng.poisson(mean, size),
        "a mean from 0 to 1e15",
        lambda mean: (mean >= 0) & (mean <= 1e15),
        expectation="mean",
    ),
    "lognormal": DistributionFamily(
        ("meanlog", "sdlog"),
        lambda rng, size, meanlog, sdlog: rng.lognormal(meanlog, sdlog, size),
        "an sdlog of 0 or more",
        lambda _, sdlog: sdlog >= 0,
        defaults=(0, 1),
        expectation="exp(meanlog + sdlog^2 / 2)",
        standard=("normal", "exp(meanlog + sdlog * u)"),
    ),
    "exponential": _build_positive_family(
        ["rate"],
        lambda rng, size, rate: rng.standard_exponential(size) / rate,
        defaults=(1,),
        expectation="1 / rate",
        standard=("exponential", "u / rate"),
    ),
    "gamma": _build_positive_family(
        ["shape", "rate"],
        lambda rng, size, shape, rate: rng.standard_gamma(shape, size) / rate,
        expectation="shape / rate",
    ),
    "beta": _build_positive_family(
        ["a", "b"], lambda rng, size, a, b: rng.beta(a, b, size), expectation="a / (a + b)"
    ),
    "chisq": _build_positive_family(
        ["df"], lambda rng, size, df: rng.chisquare(df, size), expectation="df"
    ),
    "t": _build_positive_family(
        ["df"], lambda rng, size, df: rng.standard_t(df, size), expectation="0"
    ),
}

# Each has mean 0 and variance 1.
STANDARDIZED_FAMILIES = {
    "normal": DistributionFamily((), draw_standard_normal, is_symmetric=True),
    "t": DistributionFamily(
        ("df",),
        lambda rng, size, df: rng.standard_t(df, size) * np.sqrt(1 - 2 / df),
        "df above 2, so that it has a variance",
        lambda df: df > 2,
        is_symmetric=True,
    ),
    "uniform": DistributionFamily(
        (), lambda rng, size: rng.uniform(-1, 1, size) * 3**0.5, is_symmetric=True
    ),
    "laplace": DistributionFamily(
        (), lambda rng, size: rng.laplace(0, math.sqrt(0.5), size), is_symmetric=True
    ),
    "exponential": DistributionFamily((), lambda rng, size: rng.standard_exponential(size) - 1),
    "gamma": _build_positive_family(
        ["shape"], lambda rng, size, k: (rng.standard_gamma(k, size) - k) / np.sqrt(k)
    ),
    "chisq": _build_positive_family(
        ["df"], lambda rng, size, df: (rng.chisquare(df, size) - df) / np.sqrt(2 * df)
    ),
    "lognormal": DistributionFamily(
        ("sdlog",),
        lambda rng, size, s: (
            np.expm1(s * draw_standard_normal(rng, size) - s**2 / 2) / np.sqrt(np.expm1(s**2))
        ),
        "an sdlog from 1e-10 to 10",
        lambda s: (s >= 1e-10) & (s <= 10),
    ),
}


def _shift_and_scale(draws: FloatArray, location: FloatArray, scale: FloatArray) -> FloatArray:
    if (scale != 1).any():
        draws *= scale
    if location.any():
        draws += location
    return draws


@dataclass(frozen=True)
class Distribution:
    """A standardized family with its parameters, each (replicates or 1, 1)."""

    name: str
    parameters: tuple[FloatArray, ...]

    @classmethod
    def from_node(cls, node: Node, evaluate: Callable[[Node], FloatArray]) -> "Distribution":
        call = Call(node.value, ()) if isinstance(node, Name) else node
        name = call.function if isinstance(call, Call) else format_expression(call)
        if not isinstance(call, Call) or name not in STANDARDIZED_FAMILIES:
            raise InputError(
                f"There is no distribution {name!r}. {suggest_name(name, STANDARDIZED_FAMILIES)}"
            )
        return cls(name, tuple(STANDARDIZED_FAMILIES[name].evaluate_arguments(call, evaluate)))

    @property
    def is_symmetric(self) -> bool:
        return STANDARDIZED_FAMILIES[self.name].is_symmetric

    def draw_values(self, generator: np.random.Generator, shape: tuple[int, int]) -> FloatArray:
        return np.asarray(
            STANDARDIZED_FAMILIES[self.name].sample(generator, shape, *self.parameters)
        )
