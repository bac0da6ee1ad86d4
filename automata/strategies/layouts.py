"""Choosing a storage, and a draft for each of its blocks."""

from dataclasses import dataclass, replace
from typing import Generic, Literal, TypeAlias

import numpy as np

from automata.alphabet import Alphabet
from automata.models.parts import Parts
from automata.semirings.base import T
from automata.settings import check_choice
from automata.storage.blocks import Blocks
from automata.strategies.drafts import Draft
from automata.strategies.shapes import Chooser, ShapeRequest

StorageName: TypeAlias = Literal["dense", "sparse", "factored", "blocks"]

# Each is listed as often as it should be drawn.
_STORAGES: tuple[StorageName, ...] = (*("dense",) * 4, *("sparse",) * 3, "factored", "factored")


def check_storage(storage: StorageName | None) -> None:
    """Refuse what names no storage."""
    check_choice("storage", storage, ("dense", "sparse", "factored", "blocks", None))


@dataclass
class StoredDrafts(Generic[T]):
    """Drafts side by side, each with the storage that it is to have."""

    drafts: list[Draft[T]]
    storages: list[StorageName]
    block_diagonal: bool = False

    def parts(self, labels: Alphabet) -> Parts:
        """The finished automaton."""
        blocks = [
            draft.operators(sparse=storage == "sparse")
            for draft, storage in zip(self.drafts, self.storages, strict=True)
        ]
        initial = np.concatenate([draft.array(draft.initial) for draft in self.drafts])
        final = np.concatenate([draft.array(draft.final) for draft in self.drafts])
        return Parts(labels, initial, Blocks(blocks) if self.block_diagonal else blocks[0], final)


def laid_out(
    chooser: Chooser[T], request: ShapeRequest, n_symbols: int, storage: StorageName | None
) -> StoredDrafts[T]:
    """A model as asked for. Blocks are two models, unless that would spoil the shape asked for."""
    size = request.size(chooser)
    divisible = request.shape is None and size > 1
    storage = storage or chooser.among((*_STORAGES, "blocks" if divisible else "dense"))
    layout = StoredDrafts[T]([], [], storage == "blocks")
    sizes = [size]
    if layout.block_diagonal and divisible:
        sizes = [first := 1 + chooser.below(size - 1), size - first]
    for own in sizes:
        kind = chooser.among(_STORAGES) if layout.block_diagonal else storage
        part = replace(request, least=min(request.least, own))
        draft = part.draft(chooser, own, n_symbols, factored=kind == "factored")
        layout.drafts.append(chooser.shuffled(draft))
        layout.storages.append(kind)
    return layout
