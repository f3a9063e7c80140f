"""Taking the leading columns Z out of W, by adding ZGZ' to V.

By Woodbury's identity the new V⁻¹ is V⁻¹ − V⁻¹Z H Z'V⁻¹, with H = (G⁻¹ + Z'V⁻¹Z)⁻¹. The random
terms of a stage go this way, and last of all so does X, as effects of infinite variance.
"""

from dataclasses import dataclass, replace

import numpy as np

from lmmcheck.array_types import FloatArray
from lmmcheck.engine.kernels.layout import empty, lanes_of, zeros
from lmmcheck.engine.kernels.linalg import (
    bordered,
    diagonal,
    log_determinant,
    mixtures,
    pairing,
    product,
    whitener,
)
from lmmcheck.engine.objectives.moments import Moments
from lmmcheck.engine.parameters.effect_pairs import entries
from lmmcheck.engine.parameters.point import Spectrum
from lmmcheck.engine.preprocessing.elimination_plan import Stage


@dataclass(frozen=True)
class Elimination:
    """Arrays are (batch, units, ...), with the coordinate in front where there is one."""

    inverse: FloatArray  # H: (w, w)
    regression: FloatArray  # B = −H Z'V⁻¹W. With F = [B; I], the new V⁻¹W is V⁻¹[Z W]F: (w, r)
    coupling: FloatArray  # Z'V⁻¹VᵢV⁻¹[Z W]F: (w, r)
    integrated: bool  # whether the effects were integrated out, and not maximised over

    def pull_back(self, weights: FloatArray) -> FloatArray:
        """From Ω on the columns that remain to Ω on all, for each Ω along the first axis."""
        width = self.regression.shape[-2]
        size = width + weights.shape[-1]
        mixed = product(self.regression, weights)
        whole = empty((*mixed.shape[:-2], size, size), lanes_of(mixed))
        whole[..., :width, :width] = product(mixed, self.regression.mT, symmetric=True)
        whole[..., :width, width:], whole[..., width:, :width] = mixed, mixed.mT
        whole[..., width:, width:] = weights
        return whole

    def extended(self, vectors: FloatArray) -> FloatArray:
        """Fv, for each (r, 1) combination v of the columns that remain."""
        own = product(self.regression, vectors)
        rest = np.broadcast_to(vectors, (*own.shape[:-2], *vectors.shape[-2:]))
        return np.concatenate([own, rest], axis=-2)

    def second_order(self, weights: FloatArray) -> FloatArray:
        """The part of tr(Ω W'V⁻¹VᵢV⁻¹VⱼV⁻¹W) that arises here: (weights, batch, k, k)."""
        return -pairing(
            product(self.inverse, self.coupling),
            product(self.coupling, weights[:, None]),
            symmetric=True,
        )


def _substituted(matrices: FloatArray, regression: FloatArray) -> tuple[FloatArray, FloatArray]:
    """The first rows of MF, and F'MF."""
    width = regression.shape[-2]
    halves = product(matrices[..., :width], regression)
    halves += matrices[..., width:]
    whole = product(regression.mT, halves[..., :width, :])
    whole += halves[..., width:, :]
    return halves[..., :width, :], whole


def _apply_signs(signs: FloatArray | None, matrices: FloatArray) -> FloatArray:
    return matrices if signs is None else signs * matrices


def _whiten_indefinite(matrices: FloatArray, signs: FloatArray) -> tuple[FloatArray, FloatArray]:
    """K with K'SK = M⁻¹, and log |det M|, for M = S + DZ'V⁻¹ZD and the column of `signs` S.

    By Haynsworth's inertia formula the new V is positive definite if and only if the eigenvalues
    of M have the signs S. Otherwise the results are NaN.
    """
    values, vectors = np.linalg.eigh(np.nan_to_num(matrices))
    ranks = signs.argsort(axis=-2).argsort(axis=-2)
    magnitudes = signs * np.take_along_axis(values[..., None], ranks, axis=-2)
    root = np.take_along_axis(vectors.mT, ranks, axis=-2) / np.sqrt(magnitudes)
    return root, np.log(magnitudes).sum(axis=(-2, -1))


def eliminate(
    moments: Moments,
    root: FloatArray,
    determinant: FloatArray | None,
    deviations: FloatArray | None = None,
    signs: FloatArray | None = None,
) -> tuple[Moments, Elimination]:
    """The moments after eliminating w columns.

    With the `deviations` D of G = D², `root` whitens I + DZ'V⁻¹ZD. For X it whitens X'V⁻¹X,
    and is a batch of one if the replicates differ only in y. An indefinite G is DSD, with the
    `signs` S as a column, and then root' S root is the inverse of S + DZ'V⁻¹ZD.
    `determinant` is what each unit adds to log |V|, or None to maximise over the effects.
    """
    products = moments.products
    width = root.shape[-1]
    half = root if deviations is None else root * deviations
    signed_half = _apply_signs(signs, half)
    inverse = product(half.mT, signed_half, symmetric=True)
    effects = product(root.mT, product(signed_half, products[0, ..., :width, width:]))
    regression = -effects if deviations is None else effects * -deviations.mT
    coupling, remaining = _substituted(products, regression)
    # As the value of the criterion that the effects minimise, this does not inherit their error.
    after = replace(moments, products=remaining)
    if deviations is not None:
        after.products[0] += product(effects.mT, _apply_signs(signs, effects), symmetric=True)
    if determinant is not None:
        relative = product(inverse, products[1:, : len(root), :, :width, :width])
        after = Moments(
            moments.log_determinant + determinant.sum(axis=1),
            moments.traces - np.einsum("kbuii->bk", relative),
            moments.information + pairing(relative, relative.mT, symmetric=True),
            after.products,
        )
    return after, Elimination(inverse, regression, coupling[1:], determinant is not None)


@dataclass(frozen=True)
class StageElimination:
    """An elimination that also brings in the coordinates of the stage's own terms."""

    stage: Stage
    terms: tuple[Spectrum, ...]
    common: Elimination
    own_regression: FloatArray  # the new V⁻¹Z is V⁻¹Z times this: (w, w)
    own_products: FloatArray  # Z'V⁻¹Z, with the new V: (w, w)
    own_coupling: FloatArray  # Gₐ Z'V⁻¹W, with the new V, for each new coordinate a: (w, r)

    def second_order(self, weights: FloatArray) -> FloatArray:
        weights = weights[:, None]
        new = self.own_coupling
        weighted = product(new, weights)
        mixed = pairing(product(self.own_regression.mT, self.common.coupling), weighted).mT
        own = pairing(product(self.own_products, new), weighted, symmetric=True)
        return bordered(self.common.second_order(weights[:, 0]), mixed, own)

    def averaged_second_order(self, before: FloatArray, covariance: FloatArray) -> FloatArray:
        """Carry Σ covariance[i, j] W'V⁻¹VᵢV⁻¹VⱼV⁻¹W through this stage."""
        common, new = self.common, self.own_coupling
        inner = slice(len(common.coupling))
        own = slice(inner.stop, inner.stop + len(new))
        mixed = product(
            self.own_regression.mT, mixtures(covariance[:, own, inner], common.coupling)
        )
        right = 2 * mixed + product(self.own_products, mixtures(covariance[:, own, own], new))
        born = product(new.mT, right).sum(axis=0)
        left = product(common.inverse, mixtures(covariance[:, inner, inner], common.coupling))
        born -= product(common.coupling.mT, left).sum(axis=0)
        carried = _substituted(_along_axes(before, self.stage, self.terms), common.regression)[1]
        return self.stage.parents.total(carried + (born + born.mT) / 2, axis=1)

    def turn_back(self, matrices: FloatArray) -> FloatArray:
        """Rows that were along the axes of each G, in the order of the effects again."""
        return _turn(matrices, self.stage, [term.axes for term in self.terms])


def eliminate_stage(
    moments: Moments, stage: Stage, terms: tuple[Spectrum, ...]
) -> tuple[Moments, StageElimination]:
    products = _along_axes(moments.products, stage, terms)
    width = stage.width
    pairs = zip(stage.placements, terms, strict=True)
    variances = [np.repeat(term.variances, place.slots, axis=1) for place, term in pairs]
    eigenvalues = np.concatenate(variances, axis=1)[:, None, None]
    deviations = np.sqrt(np.abs(eigenvalues))
    inner = products[..., :width, :width]
    precision = inner[0] * deviations * deviations.mT
    if (is_negative := eigenvalues < 0).any():  # only at variances that another program reports
        signs = np.where(is_negative, -1.0, 1.0).mT
        spherical, determinant = _whiten_indefinite(precision + signs * np.eye(width), signs)
    else:
        diagonal(precision)[:] += 1
        signs, spherical = None, whitener(precision)
        determinant = log_determinant(spherical)
    root = spherical * deviations
    after, common = eliminate(
        replace(moments, products=products), spherical, determinant, deviations, signs
    )

    # Through the root and not H, whose rounding would swamp what a huge variance leaves of Z'V⁻¹Z.
    explained = product(root, products[0, ..., :width, :])
    signed = _apply_signs(signs, explained)
    own_regression = product(-root.mT, signed[..., :width])
    diagonal(own_regression)[:] += 1
    remaining = products[0, ..., :width, :] - product(explained[..., :width].mT, signed)
    own_products, cross = remaining[..., :width], remaining[..., width:]
    own_coupling = _times_directions(cross, stage)
    relative = _times_directions(own_products, stage)
    spread = product(own_regression, _times_directions(own_regression.mT, stage), symmetric=True)
    born = product(cross.mT, own_coupling, symmetric=True)
    totals = [stage.parents.total(each, axis=2) for each in (after.products, born)]
    return (
        Moments(
            after.log_determinant,
            np.concatenate([after.traces, np.einsum("kbuii->bk", relative)], axis=1),
            bordered(
                after.information,
                pairing(spread, inner[1:]),
                pairing(relative, relative.mT, symmetric=True),
            ),
            np.concatenate(totals),
        ),
        StageElimination(stage, terms, common, own_regression, own_products, own_coupling),
    )


def _along_axes(matrices: FloatArray, stage: Stage, terms: tuple[Spectrum, ...]) -> FloatArray:
    turns = [term.axes.mT for term in terms]
    return _turn(_turn(matrices, stage, turns).mT, stage, turns).mT


def _turn(matrices: FloatArray, stage: Stage, turns: list[FloatArray]) -> FloatArray:
    """Multiply the rows of each level of each term by that term's (batch, q, q) turn."""
    for place, turn in zip(stage.placements, turns, strict=True):
        if place.effects > 1:
            rows = matrices[..., place.columns, :]
            turned = product(turn[:, None], rows.reshape(*rows.shape[:-2], place.effects, -1))
            matrices = matrices.copy(order="K")
            matrices[..., place.columns, :] = turned.reshape(rows.shape)
    return matrices


def _times_directions(matrices: FloatArray, stage: Stage) -> FloatArray:
    """Gₐ · matrices for the derivative Gₐ of the stage's G in each of its coordinates."""
    moves = [
        (place.start + row * place.slots, place.start + column * place.slots, place.slots)
        for place in stage.placements
        for row, column in zip(*entries(place.effects), strict=True)
    ]
    result = zeros((len(moves), *matrices.shape), like=matrices)
    for moved, (one, other, slots) in zip(result, moves, strict=True):
        moved[..., one : one + slots, :] = matrices[..., other : other + slots, :]
        moved[..., other : other + slots, :] = matrices[..., one : one + slots, :]
    return result
