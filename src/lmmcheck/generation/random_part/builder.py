"""Building the random part of the response from [truth]."""

from lmmcheck.data import (
    format_key_path,
)
from lmmcheck.errors import locate_errors
from lmmcheck.generation.config.schema import Truth
from lmmcheck.generation.design.scope import DrawScope
from lmmcheck.generation.draws.distributions import Distribution
from lmmcheck.generation.random_part.components import RandomComponent, RandomPart
from lmmcheck.generation.random_part.residual import build_residual_component
from lmmcheck.generation.random_part.terms import (
    build_term_component,
)


def build_random_part(truth: Truth, scope: DrawScope) -> RandomPart:
    """Build the random part. A draw in any of its expressions is made once per replicate."""
    scope = scope.with_draw_units(())
    components: list[RandomComponent] = []
    distributions, variances, effect_names = [], [], []
    for term, variance_spec in truth.random.items():
        with locate_errors(format_key_path("truth", "random", term)):
            effects, effect_variances = build_term_component(term, variance_spec, scope)
            components.append(effects)
            variances.append(effect_variances)
            effect_names.append(tuple(effect_variances))
            distributions.append(
                Distribution.from_node(variance_spec.distribution, scope.evaluate_scalar)
            )
    with locate_errors("truth.residual"):
        residual, sd, times = build_residual_component(truth.residual, scope)
        distributions.append(
            Distribution.from_node(truth.residual.distribution, scope.evaluate_scalar)
        )
    variances.append({"": sd**2})
    return RandomPart(
        (*components, residual), tuple(distributions), tuple(variances), (*effect_names, times)
    )
