"""One contract for every learner, ours or yours.

Each clause fits the learner to a few hundred short words, so the whole check costs about thirty
small fits. It changes `AUTOMATA_THREADS` for a moment, so run it from one thread.
"""

from collections.abc import Collection

from automata.settings import check_choice
from learning.contract.clauses import CLAUSES, BrokenContract
from learning.contract.subject import Subject
from learning.fit import Learner


def check_learner(learner: Learner[object], *, skip: Collection[str] = ()) -> None:
    """Raise `BrokenContract`, naming every clause that `learner` fails.

    | Clause | The learner... |
    |---|---|
    | `frozen` | cannot be changed, and is not changed by fitting |
    | `fit` | returns a `Fit` whose model `distribution` takes, with no NaN in its history |
    | `probabilities` | gives word probabilities that are the products of next-symbol ones |
    | `positive` | gives no word over the alphabet probability zero |
    | `learns` | predicts its words clearly better than guessing does |
    | `unigram` | is no worse on fresh words than an add-one unigram model, to within 3% |
    | `inputs` | gives one model for a list, an iterator and a `Sample`, and leaves them alone |
    | `repeatable` | gives it again with other threads, and leaves global generators alone |
    | `labels` | takes any hashable labels, and keeps a declared one that never occurs |
    | `weights` | follows the heavier words |
    | `unfinished` | does not take the cut of an unfinished word for an end, or refuses such words |
    | `degenerate` | gives a valid model or an `AutomataError` for one word, or only empty ones |
    | `refusals` | raises `AutomataError` for no words, no weight, and a bare string |
    | `pickle` | can be pickled, as can its fit |

    The `unigram` clause fits tiny, Zipfian and unfinished samples, which may be refused. It tests
    what the learner chooses for itself, so settings whose default is None are put back to that.

    Args:
        learner: An instance that can learn words over three labels. If its `reads_pairs` is True,
            it gets each label as the output of one constant input.
        skip: Clauses that do not apply, such as "positive" for a learner with smoothing off.
    """
    if isinstance(learner, type) or not isinstance(learner, Learner):
        raise BrokenContract(f"{learner!r} is not an instance with a fit method")
    names = [skip] if isinstance(skip, str) else skip
    for name in names:
        check_choice("each name in skip", name, CLAUSES)
    subject, failures, cause = Subject(learner), {}, None
    for name, clause in CLAUSES.items():
        try:
            if name not in names:
                clause(subject)
        except BrokenContract as error:
            failures[name] = str(error)
        except Exception as error:
            failures[name], cause = f"raised {type(error).__name__}: {error}", cause or error
    if failures:
        listed = "".join(f"\n  {name}: {reason}" for name, reason in failures.items())
        raise BrokenContract(f"{learner!r} breaks the contract:{listed}", failures) from cause
