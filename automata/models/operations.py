"""The constructions behind `MA`'s methods: reversal and changes of basis or semiring.

Each is defined in any semiring unless it says otherwise, and is linear in the arcs; a general
change of basis is dense, and cubic.
"""

from collections.abc import Mapping

import numpy as np

from automata.arrays import Indices, Weights
from automata.errors import InvalidSetting, SemiringError
from automata.models.parts import Parts
from automata.semirings.base import AnyField, AnySemiring, Field, Semifield
from automata.semirings.maps import convert, innermost, keeps_sums
from automata.settings import check_integer
from automata.storage.dense import Dense
from automata.storage.sparse import packed

_PROBED_WEIGHTS = 48


def reverse(model: Parts) -> Parts:
    """The series of the mirrored words; defined when weights commute."""
    check_commuting("reversal", model)
    return model.transposed()


def change_basis(model: Parts, basis: object) -> Parts:
    """R^-1 A R, R^T initial and R^-1 final. Outside a field, R is a scaled permutation."""
    semiring, size = model.semiring, len(model.initial)
    if isinstance(semiring, Field):
        try:
            return _conjugated(model, semiring, semiring.array(basis, (size, size), "the basis"))
        except InvalidSetting as error:
            raise InvalidSetting(f"the basis has no inverse: {error}") from error
    advice = (
        f"over {semiring} only a scaled permutation has an inverse; "
        "for other changes of basis move to a field, as with over(REAL)"
    )
    try:
        matrix = semiring.array(basis, (size, size), "the basis")
    except SemiringError as error:
        raise SemiringError(f"{error}; {advice}") from error
    used = semiring.nonzero(matrix)
    if not (used.any(axis=0).all() and used.any(axis=1).all()):
        raise InvalidSetting("the basis has no inverse: the matrix is singular")
    old, new = np.nonzero(used)
    scaled = bool(np.any(matrix[old, new] != semiring.full((), semiring.one)))
    if len(old) > size or (scaled and not isinstance(semiring, Semifield)):
        raise SemiringError(f"the basis is singular or its inverse leaves the semiring: {advice}")
    return _permuted(model.rescaled(matrix[old, new]) if scaled else model, new)


def over(
    model: Parts,
    target: AnySemiring,
    max_denominator: int | None,
    at: Mapping[object, object] | None,
) -> Parts:
    """The same series in another semiring; see `MA.over`."""
    source = model.semiring
    if max_denominator is not None:
        if not (target.exact and target.signed and innermost(target).numeric):
            raise InvalidSetting(f"max_denominator is for RATIONAL, not for {target}")
        check_integer("max_denominator", max_denominator, minimum=1)
        max_denominator = int(max_denominator)
    elif source.public == target and at is None:
        return model
    if not keeps_sums(source, target) and not is_deterministic(model):
        raise SemiringError(
            f"{source} and {target} combine the paths of a word differently, and this model is not "
            "deterministic, so its series would change; map_weights converts the weights alone"
        )

    def function(weights: Weights) -> Weights:
        if at is None:
            return convert(weights, source, target.working, max_denominator)
        weights = source.substitute(weights, at, target)
        return convert(weights, source.public, target.working, max_denominator)

    return model.mapped(target.working, function)


def listed(model: Parts) -> Parts:
    """The same automaton, stored so that each weight held is that of one arc."""
    if model.operators.one_weight_per_arc:
        return model
    shape = len(model.alphabet), len(model.initial)
    return model._replace(operators=packed(model.semiring, *shape, model.operators.arcs()))


def is_deterministic(model: Parts) -> bool:
    """Whether there is at most one initial state, and no state has two arcs for one label."""
    starts = int(model.semiring.nonzero(model.initial).sum())
    return starts <= 1 and model.operators.is_deterministic()


def check_commuting(operation: str, *models: Parts) -> None:
    """Unless the semiring is declared `commutative`, test a spread of the weights at hand."""
    semiring = models[0].semiring
    if semiring.commutative:
        return
    weights = np.concatenate([array.ravel() for model in models for array in model.stored()])
    weights = weights[semiring.nonzero(weights) & (weights != semiring.full((), semiring.one))]
    weights = weights[:: len(weights) // _PROBED_WEIGHTS + 1]
    products = semiring.times(weights[:, None], weights)
    for left, right in np.argwhere(products != products.T)[:1]:
        raise SemiringError(
            f"{operation} needs weights that commute, "
            f"but in {semiring} {weights[left]!r} and {weights[right]!r} do not"
        )


def _conjugated(model: Parts, field: AnyField, basis: Weights) -> Parts:
    n_symbols, size = len(model.alphabet), len(basis)
    moved = field.matmul(model.operators.dense().reshape(n_symbols * size, size), basis)
    wide = moved.reshape(n_symbols, size, size).transpose(1, 0, 2).reshape(size, n_symbols * size)
    solved = field.solve(basis, np.hstack([wide, model.final[:, None]]))
    matrices = solved[:, :-1].reshape(size, n_symbols, size).transpose(1, 0, 2)
    initial = field.matmul(model.initial[None, :], basis)[0]
    return Parts(model.alphabet, initial, Dense(field, matrices.copy()), solved[:, -1].copy())


def _permuted(model: Parts, new: Indices) -> Parts:
    arcs, old = model.operators.arcs(), np.argsort(new)
    arcs = arcs._replace(sources=new[arcs.sources], targets=new[arcs.targets])
    operators = packed(model.semiring, len(model.alphabet), len(new), arcs)
    return Parts(model.alphabet, model.initial[old], operators, model.final[old])
