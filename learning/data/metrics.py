"""How well a model predicts words. Any model that `distribution` takes will do.

Gaps are summed out, and do not count as symbols.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias, cast

import numpy as np
from numpy.typing import ArrayLike

from automata.algebra.constructions.distribution import distribution
from automata.alphabet import MISSING, UNKNOWN, Label, Word
from automata.arrays import Floats, log_sum
from automata.engine.corpus.encoding import OnUnknown, encode
from automata.errors import InvalidSample
from automata.models.controlled import Controlled
from automata.models.distribution import Distribution
from automata.models.emissions.hmm import EmissionHMM
from automata.models.ma import AnyModel
from learning.data.sample import Sample, as_sample, checked_weights

Scorer: TypeAlias = AnyModel | Distribution

_NDCG_DEPTH = 5
_CHUNK_PREFIXES = 1024


def log_loss(
    model: Scorer | EmissionHMM[Any], words: Iterable[object], *, unknown: OnUnknown = "raise"
) -> float:
    """The mean of -log P for each symbol, in nats. The end of a word counts, if the model stops.

    A transducer or a PSR is scored on its outputs, given its inputs.
    """
    if isinstance(model, EmissionHMM):
        data = model.encode(words, unknown)
        if not (steps := data.seen_weight):
            raise InvalidSample("there is nothing to score: the words hold no values")
        return 0.0 - weighted_total(model.log_prob(data), data.weights) / steps
    scorer, sample = scoring(model), as_sample(cast(Iterable[Word], words))
    logs = scorer.log_prob(sample, unknown=unknown)
    return 0.0 - weighted_total(logs, sample.weights) / _events(scorer, sample)  # never -0.0


def perplexity(
    model: Scorer,
    words: Iterable[Word],
    target: ArrayLike | None = None,
    *,
    unknown: OnUnknown = "raise",
) -> float:
    """The perplexity for each symbol or, given `target`, PAutomaC's score. Lower is better.

    Args:
        model: The model to evaluate.
        words: The test words.
        target: The true probability of each word. The score is then two to the power of the
            cross-entropy in bits, over the distinct words, with both the target and the model
            normalised over those.
        unknown: "zero" makes a label outside the alphabet impossible instead of an error.
    """
    if target is None:
        return _exp(log_loss(model, words, unknown=unknown))
    sample = as_sample(words)
    truth = checked_weights(target, len(sample), "target")
    logs = distribution(model).log_prob(sample, unknown=unknown)
    _, distinct = np.unique(sample.encoded.shifted.trie.word_nodes, return_index=True)
    truth, logs = truth[distinct], logs[distinct]
    if not truth.sum() > 0:
        raise InvalidSample("the target gives no word a positive probability")
    cross_entropy = -weighted_total(logs, truth / truth.sum())
    return _exp(cross_entropy + float(log_sum(logs))) if cross_entropy < math.inf else math.inf


def word_error_rate(model: Scorer, words: Iterable[Word], *, unknown: OnUnknown = "raise") -> float:
    """The fraction of symbols that are not the model's most probable one, given those before.

    The end of a word counts as a symbol, if the model stops. Every symbol after an impossible
    prefix is an error.
    """
    scorer, sample = distribution(model), as_sample(words)
    events = _events(scorer, sample)
    encoded = encode(sample, scorer.alphabet, unknown)
    following = encoded.words.following(len(scorer.alphabet))
    right = np.empty(len(following), np.bool_)
    for run, rows in scorer.backend.each_next_symbol(encoded.words):
        guesses = rows[:, : len(scorer.outcomes)].argmax(axis=1)
        right[run] = (guesses == following[run]) & (rows[np.arange(len(rows)), guesses] > 0)
    right[encoded.from_unknown()] = False
    right[encoded.words.end_positions[~encoded.finished]] = False
    hits = np.add.reduceat(right, encoded.words.start_positions, dtype=np.int64)
    return 1 - weighted_total(hits.astype(np.float64), sample.weights) / events


def ndcg(
    model: Scorer, prefixes: Iterable[Word], targets: Sequence[tuple[float, Mapping[Label, float]]]
) -> float:
    """SPiCe's score, NDCG@5: how well the five most probable next symbols are ranked.

    Args:
        model: The model to evaluate.
        prefixes: What it is given. Labels that it does not know are skipped.
        targets: For each prefix, the best possible gain, and the true probability of each label
            and of END, as `read_spice_targets` gives them. A target without a prefix scores zero.
    """
    scorer = distribution(model)
    known = {*scorer.alphabet, MISSING}
    keeps_all = UNKNOWN in known
    given = [
        [label for label in word if keeps_all or label in known] for word in as_sample(prefixes)
    ]
    if not 0 < len(given) <= len(targets):
        raise InvalidSample(f"there are {len(given)} prefixes but {len(targets)} targets")
    for index, target in enumerate(targets):
        if isinstance(target, Mapping) or len(target) != 2 or not target[0] > 0:
            raise InvalidSample(
                f"the target at index {index} must be a pair: the best possible gain, which is "
                "positive, and a mapping from labels to probabilities"
            )
    outcomes, total = scorer.outcomes, 0.0
    for first in range(0, len(given), _CHUNK_PREFIXES):
        rankings = np.argsort(
            -scorer.next_symbols(given[first : first + _CHUNK_PREFIXES]), axis=1, kind="stable"
        )
        for ranking, (ideal, truth) in zip(
            rankings[:, :_NDCG_DEPTH].tolist(), targets[first:], strict=False
        ):
            gains = (truth.get(outcomes[symbol], 0) for symbol in ranking)
            total += sum(gain / math.log2(place) for place, gain in enumerate(gains, 2)) / ideal
    return total / len(targets)


def scoring(model: Scorer) -> "Distribution | Controlled[Any]":
    """Whatever gives `model`'s `log_prob`."""
    return model if isinstance(model, Controlled) else distribution(model)


def weighted_total(values: Floats, weights: Floats) -> float:
    """The weighted sum, in which a word of weight zero is left out even if it is impossible."""
    counted = weights > 0
    return float((values[counted] * weights[counted]).sum())


def _events(scorer: "Distribution | Controlled[Any]", sample: Sample) -> float:
    sizes = sample.encoded.seen_lengths + (sample.finished & scorer.stops)
    events = weighted_total(sizes.astype(np.float64), sample.weights)
    if events == 0:
        raise InvalidSample("there is nothing to score: the words hold no symbols")
    return events


def _exp(value: float) -> float:
    return math.exp(value) if value < 709 else math.inf
