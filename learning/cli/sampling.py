"""`automata sample`: words in a layout that the readers take back."""

import sys
from argparse import Namespace
from collections.abc import Iterator, Sequence

from automata.alphabet import Alphabet, Label
from automata.errors import FormatError
from automata.models.emissions.hmm import EmissionHMM
from learning.cli.inputs import distribution_of, read_any, typed_word
from learning.cli.output import as_json, is_token, write_array, written
from learning.data.readers.names import EMPTY_WORD
from learning.data.readers.text import quoted


def sample(options: Namespace) -> None:
    """Write random words."""
    if isinstance(saved := read_any(options), EmissionHMM):
        from learning.cli.rows import sample_rows

        sample_rows(saved, options)
        return
    model = distribution_of(saved, options)
    format = "jsonl" if options.json else _format(options.format, model.alphabet)
    prefix = typed_word(options.prefix or (), model.alphabet)
    words = model.sample(options.count, seed=options.seed, prefix=prefix, length=options.length)
    lines = _lines(words, model.alphabet, format)
    if options.json:
        write_array(lines)
    elif format == "jsonl" and len(words) == 1 and any(isinstance(own, tuple) for own in words[0]):
        print(f'{{"word": {next(lines)}}}')  # alone, a list of lists is read as a list of words
    else:
        sys.stdout.writelines(line + "\n" for line in lines)


def _format(asked: str | None, alphabet: Alphabet) -> str:
    """Tokens by default, or JSON Lines if a label would not survive as a token."""
    misfits = [label for label in alphabet if not _fits(label, asked or "tokens")]
    if misfits and asked:
        raise FormatError(
            f"the format {asked} cannot hold the label {quoted(misfits[0])}; use jsonl"
        )
    has_tuples = any(isinstance(label, tuple) for label in alphabet)
    return asked or ("jsonl" if misfits or has_tuples else "tokens")


def _fits(label: Label, format: str) -> bool:
    if format == "pautomac":
        return type(label) is int and label >= 0
    text = written(label)
    return format == "jsonl" or (is_token(text) and (format == "tokens" or len(text) == 1))


def _lines(words: Sequence[tuple[Label, ...]], alphabet: Alphabet, format: str) -> Iterator[str]:
    spelt = {label: as_json(label) if format == "jsonl" else written(label) for label in alphabet}
    spellings = ([spelt[label] for label in word] for word in words)
    if format == "jsonl":
        yield from (f"[{', '.join(word)}]" for word in spellings)
    elif format == "pautomac":
        yield f"{len(words)} {max(map(int, spelt.values()), default=-1) + 1}"
        yield from (" ".join([str(len(word)), *word]) for word in spellings)
    else:
        for number, word in enumerate(spellings, 1):
            # Readers drop a blank line at the end of a file.
            last_empty = number == len(words) and not word
            yield EMPTY_WORD if last_empty else (" " if format == "tokens" else "").join(word)
