"""Declaring properties, and loading the built-in ones or those in a user's file."""

import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from runpy import run_path
from typing import Any

from hypothesis.strategies import SearchStrategy

from lmmcheck.backends import Case
from lmmcheck.errors import InputError
from lmmcheck.validation.comparison import Comparison
from lmmcheck.validation.results import TIERS, Tier

PropertyFunction = Callable[..., Comparison | Iterable[Comparison]]

# A defect that appears in 2% of fits is missed in this many cases with a probability of 0.2%.
SHARED_CASE_COUNT = 304
IDENTITY_MODULES = ("clustering", "compound_symmetry", "within_person")
# The modules of `lmmcheck.properties`, in the order of the reports.
_BUILTIN_MODULES = (
    "consistency",
    "inference",
    "optimality",
    "closed_forms",
    *IDENTITY_MODULES,
    "invariance",
    "formulas",
    "extremes",
)


@dataclass(frozen=True)
class Property:
    """A statement that holds for correct software. `model_property` and `pool_property` build one.

    Attributes
    ----------
    name, statement : str
        The name of `check`, and the first paragraph of its docstring.
    check : callable
        The decorated function.
    strategies : mapping of str to SearchStrategy
        By argument name. It is empty for a property that uses the shared cases.
    uses_fitter : bool
        Whether `check` has the parameter `fitter`, and so tests a backend.
    examples, tiers, when, settings
        From the arguments of the decorator.
    """

    name: str
    statement: str
    check: PropertyFunction
    strategies: Mapping[str, SearchStrategy[Any]]
    examples: int
    uses_fitter: bool
    tiers: tuple[Tier, ...] = ("ordinary",)
    when: Callable[[Case], object] | None = None
    settings: tuple[float, ...] = ()

    @property
    def uses_shared_cases(self) -> bool:
        return not self.strategies

    def applies_to(self, case: Case) -> bool:
        return self.when is None or bool(self.when(case))

    def accepts_arguments(self, arguments: Mapping[str, Any]) -> bool:
        """Whether saved `arguments` match the current parameters and `settings`."""
        if self.settings:
            return set(arguments) == {"case", "setting"} and arguments["setting"] in self.settings
        return set(arguments) == set(self.strategies or ["case"])


def model_property(
    *, examples: int = 50, tier: Tier = "ordinary", **strategies: SearchStrategy[Any]
) -> Callable[[PropertyFunction], Property]:
    """Declare a property whose arguments are drawn by Hypothesis.

    The decorated function returns a `Comparison`, or yields several. The first paragraph of its
    docstring is the statement that reports print.

    Parameters
    ----------
    examples : int
        The number of distinct cases to check.
    tier : {"ordinary", "hard"}
        The tier in which the property is reported.
    **strategies : SearchStrategy
        One for each parameter of the function, except `fitter`, which is the backend under test.

    Returns
    -------
    callable
        A decorator that returns a `Property`.
    """

    def build_property(check: PropertyFunction) -> Property:
        name, parameter_names = check.__name__, set(inspect.signature(check).parameters)
        _validate_strategies(name, parameter_names - {"fitter"}, strategies)
        tiers = _resolve_tiers(name, tier, TIERS)
        uses_fitter = "fitter" in parameter_names
        return Property(
            name, _get_statement(check), check, strategies, examples, uses_fitter, tiers
        )

    return build_property


def pool_property(
    *,
    examples: int = SHARED_CASE_COUNT,
    tier: str = "ordinary",
    when: Callable[[Case], object] | None = None,
    settings: Sequence[float] = (),
) -> Callable[[PropertyFunction], Property]:
    """Declare a property of `fitter` and `case`, which is checked on the shared pool of cases.

    Parameters
    ----------
    examples : int
        The number of cases to check.
    tier : {"ordinary", "hard", "all"}
        With "all", the cases whose optimum is on a boundary are checked too, as the hard tier.
    when : callable, optional
        Takes a `Case`, and returns whether the property applies to it.
    settings : sequence of float
        Values for a third parameter, `setting`, from the mildest to the most extreme.

    Returns
    -------
    callable
        A decorator that returns a `Property`.
    """

    def build_property(check: PropertyFunction) -> Property:
        name, parameter_names = check.__name__, list(inspect.signature(check).parameters)
        expected_names = ["fitter", "case", "setting"] if settings else ["fitter", "case"]
        if parameter_names != expected_names:
            raise InputError(
                f"{name} must have the parameters ({', '.join(expected_names)}), got "
                f"({', '.join(parameter_names)})."
            )
        tiers = _resolve_tiers(name, tier, (*TIERS, "all"))
        return Property(
            name, _get_statement(check), check, {}, examples, True, tiers, when, tuple(settings)
        )

    return build_property


def _validate_strategies(
    property_name: str, parameter_names: set[str], strategies: Mapping[str, object]
) -> None:
    if unmatched_names := parameter_names ^ set(strategies):
        raise InputError(
            f"{property_name}: {min(unmatched_names)!r} is not both a parameter and a strategy. "
            "Pass model_property one strategy for each parameter except `fitter`."
        )
    if not strategies:
        raise InputError(
            f"{property_name}: model_property needs at least one strategy, such as case=cases()."
        )
    for name, strategy in strategies.items():
        if not isinstance(strategy, SearchStrategy):
            raise InputError(
                f"{property_name}: {name}={strategy!r:.60} is not a Hypothesis strategy. Pass one "
                "such as cases()."
            )


def resolve_tiers(tier: str) -> tuple[Tier, ...]:
    return _resolve_tiers("tier", tier, (*TIERS, "all"))


def _resolve_tiers(location: str, tier: str, valid_names: Sequence[str]) -> tuple[Tier, ...]:
    if tier not in valid_names:
        raise InputError(
            f"{location}: There is no tier {tier!r}. Choose from {', '.join(valid_names)}."
        )
    return tuple(name for name in TIERS if tier in (name, "all"))


def _get_statement(check: PropertyFunction) -> str:
    docstring = inspect.getdoc(check)
    if not docstring:
        raise InputError(
            f"{check.__name__}: A property needs a statement. Write it as the docstring."
        )
    return " ".join(docstring.split("\n\n")[0].split())


def load_builtin_modules(
    names: Sequence[str] = _BUILTIN_MODULES,
) -> dict[str, tuple[Property, ...]]:
    """Map the docstring of each module to its properties."""
    modules = [import_module(f"lmmcheck.properties.{name}") for name in names]
    return {str(module.__doc__): _collect_properties(vars(module)) for module in modules}


def shipped_properties(modules: Sequence[str] = _BUILTIN_MODULES) -> tuple[Property, ...]:
    """Return the built-in properties, in the order of their definitions.

    Parameters
    ----------
    modules : sequence of str
        Names of modules of `lmmcheck.properties`, such as "invariance". By default, all.

    Returns
    -------
    tuple of Property
    """
    return tuple(prop for group in load_builtin_modules(modules).values() for prop in group)


def load_properties(path: str | Path) -> tuple[Property, ...]:
    """Run the Python file `path`, and return the properties that it defines."""
    try:
        namespace = run_path(str(path), run_name=f"properties_of_{Path(path).stem}")
    except InputError:
        raise
    except Exception as error:
        raise InputError(
            f"{path}: The file cannot be run ({format_exception_line(error)}). Pass a Python file."
        ) from None
    properties = _collect_properties(namespace)
    if not properties:
        raise InputError(
            f"{path}: The file defines no property. Use @model_property or @pool_property."
        )
    return properties


def format_exception_line(error: Exception) -> str:
    return " ".join(f"{type(error).__name__}: {error}".split())


def _collect_properties(namespace: Mapping[str, object]) -> tuple[Property, ...]:
    return tuple(value for value in namespace.values() if isinstance(value, Property))
