"""What `--help` says about each subcommand."""

from typing import NamedTuple


class Help(NamedTuple):
    """A subcommand's line in the list, its description, and its examples."""

    summary: str
    details: str
    examples: list[str]


SUMMARY = "Learn probabilistic automata from sequences, and compute with weighted automata."

TOUR = """\
examples:
  automata learn words.txt -o model.json
  automata score model.json words.txt
  automata draw model.json -o model.svg

Results go to standard output, and summaries to standard error. Errors exit with
status 2. For more, run automata COMMAND --help."""

_LOG = "--case Order --symbol Step --order Time"

COMMANDS = {
    "learn": Help(
        "learn a model from a file of words, a table or an event log",
        "Learn a model and save it. The default learner has nothing to tune, and Ctrl-C\n"
        "saves its best model so far. Online EM reads a stream in constant memory.",
        [
            "automata learn words.txt -o model.json",
            "automata learn words.txt -o model.json --learner em --states 7 --seed 0",
            f"automata learn orders.csv -o orders.json {_LOG}",
            "automata learn log.xes -o log.json",
            "automata learn careers.csv -o careers.json --case id --columns Jan:Jun",
            "automata learn careers.csv -o types.json --columns Jan:Jun --clusters 3 --states 2",
            "automata learn pulses.csv -o pulses.json --columns day1:day30 --reals --criterion bic",
            "automata learn sensors.csv -o sensors.json --case unit --reals heat,load --states 3",
            "automata learn - -o model.json --learner online-em --states 7 < words.txt",
        ],
    ),
    "score": Help(
        "give each word's log-probability",
        "Write a row a word: its id, its log-probability, and its mean surprisal, in\n"
        "natural logs. A case of an event log also gets the position, label and surprisal\n"
        "of its most surprising event, and what was expected there, with its probability.\n"
        "A word with an unknown label has probability zero.",
        ["automata score model.json words.txt", f"automata score orders.json orders.csv {_LOG}"],
    ),
    "ask": Help(
        "give a pattern's chance and the steps left, for each open case",
        "Write a row a prefix: its id, the probability that the whole word will match\n"
        "--pattern, and the mean number of steps still to come. With --finished, only open\n"
        "cases get a row. A case with an unknown label gets blanks. --rest adds a guess at\n"
        "the events to come.",
        [
            "automata ask model.json --pattern '.* search .*' --prefix login",
            f"automata ask orders.json orders.csv -p '.* ship .*' {_LOG}",
            "automata ask model.json --rest --prefix login search",
        ],
    ),
    "predict": Help(
        "give the likeliest next labels after a prefix",
        "Write a row a prefix: its id, then the likeliest next labels, each followed by its\n"
        "probability. END is the end of the word.",
        [
            "automata predict model.json --prefix login search",
            "automata predict model.json words.txt --top 1",
        ],
    ),
    "compare": Help(
        "say whether two samples differ, by how much, and where",
        "Give the distance between two samples, from 0 to 1, and its p-value. Then list the\n"
        "steps whose chance has clearly changed, the largest first. No model is needed.",
        [
            "automata compare words.txt new-words.txt",
            f"automata compare orders.csv later-orders.csv {_LOG}",
        ],
    ),
    "sample": Help(
        "draw random words from a model",
        "Write random words, one a line. A blank line is the empty word.",
        ["automata sample model.json -n 5 --seed 0", "automata sample model.json --prefix login"],
    ),
    "info": Help(
        "describe a model",
        "Give a model's class, size and labels, its total weight, and its expected length.",
        ["automata info model.json", "automata info chain.drn --goal failed --json"],
    ),
    "summary": Help(
        "give a model's parameters in tables, with intervals",
        "Write tables by state name. The training words add the log-likelihood, AIC and BIC.\n"
        "With --bootstrap, EM goes on from the model, and the tables are of its estimate.",
        ["automata summary model.json", "automata summary model.json words.txt --to latex"],
    ),
    "decode": Help(
        "cut words into runs of one hidden state",
        "Write a row for each run of one state on a word's likeliest path: the word's id,\n"
        "the start, the end and the state. As in BED, the start counts from 0, and the end\n"
        "is the place after the run. With --clusters, write a row a word: its id, its\n"
        "likeliest cluster in a mixture, and that cluster's probability.",
        [
            "automata decode model.json words.txt",
            "automata decode mixture.json words.txt --clusters",
        ],
    ),
    "arcs": Help(
        "list a model's arcs",
        "Write a row an arc: its source, label, target and weight. A transducer has an input\n"
        "and an output in place of the label.",
        ["automata arcs model.json", "automata arcs model.json --states --header"],
    ),
    "regex": Help(
        "make a model from a regular expression",
        "Save the automaton of an expression, which matches whole words. <w> weighs what\n"
        "follows. Each character is a label, unless the alphabet has longer names.",
        [
            "automata regex '(a|b)*abb' -o abb.json",
            "automata regex '(<1/2>a|<1/3>b)*' -o coin.json --semiring rational",
            "automata regex 'login .* search .*' -o pattern.json --alphabet-of model.json",
        ],
    ),
    "to-regex": Help(
        "write a model as a regular expression",
        "Write an expression that gives every word the model's weight. It can be\n"
        "exponentially long, so this suits models that are small or have few cycles.",
        ["automata to-regex abb.json"],
    ),
    "convert": Help(
        "change a model's file format, class or semiring",
        "Write a model in another form. What the format cannot hold is refused.",
        [
            "automata convert model.json -o model.fst --to openfst --write-symbols model.syms",
            "automata convert model.fst -o back.json --symbols model.syms --semiring log",
            "automata convert model.json -o model.txt --to pautomac --number-labels",
            "automata convert ngram.json -o lm.arpa",
        ],
    ),
    "minimise": Help(
        "find the smallest equivalent model",
        "Save a model with the fewest states that gives every word the same weight. Its\n"
        "own weights may be negative.",
        ["automata minimise model.json -o small.json"],
    ),
    "equivalent": Help(
        "check that two models give every word the same weight",
        "Exit with status 0 if the models are equivalent. If not, write a word\n"
        "that tells them apart, with its two weights, and exit with status 1.",
        ["automata equivalent model.json small.json"],
    ),
    "determinise": Help(
        "make a model deterministic",
        "Save a model with one path for each word, and the same weights. A weighted model\n"
        "with cycles may have none; the command then stops at a limit, and says so.",
        ["automata determinise nfa.json -o dfa.json --minimise"],
    ),
    "complement": Help(
        "accept the words that a Boolean model rejects",
        "Save a deterministic model of the other words over the same labels.",
        ["automata complement abb.json -o others.json --alphabet c d"],
    ),
    "intersect": Help(
        "accept the words that several Boolean models all accept",
        "Save the product of the models, on its useful states.",
        ["automata intersect abb.json even.json -o both.json"],
    ),
    "union": Help(
        "accept the words that any of several Boolean models accepts",
        "Save the models side by side.",
        ["automata union abb.json even.json -o either.json"],
    ),
    "compose": Help(
        "feed one transducer's output to another",
        "Save the composition, from left to right. A model whose labels are not pairs\n"
        "copies its input, with its weights.",
        [
            "automata compose edits.json lexicon.json ngram.json -o corrector.json",
            "automata compose L.fst.txt G.fst.txt -o LG.json --no-acceptor --semiring tropical",
        ],
    ),
    "invert": Help(
        "exchange a transducer's input and output",
        "Save the transducer with the two sides of each label exchanged.",
        ["automata invert lexicon.json -o speller.json"],
    ),
    "project": Help(
        "keep one side of a transducer",
        "Save the model of its inputs or of its outputs, without epsilon arcs.",
        ["automata project lexicon.json -o words.json --side output"],
    ),
    "push": Help(
        "move a model's weights towards one end",
        "Save an equivalent model in which the weights out of each state sum to one.",
        ["automata push lattice.json -o pushed.json"],
    ),
    "shortest": Help(
        "list the best words",
        "Write a row for each of the best distinct words, with its weight. The semiring\n"
        "is tropical, viterbi or boolean. A transducer has an input and an output in place\n"
        "of the word.",
        ["automata shortest lattice.json -n 5", "automata shortest corrector.json --input t e h"],
    ),
    "draw": Help(
        "draw a model, or a process map of its cases",
        "Draw a model, leaving out what is too faint to read. Given a sample too, draw a\n"
        "process map: boxes named by their events, and how many cases take each arrow.\n"
        'All but .dot need Graphviz and pip install "multiplicity-automata[plot]".',
        [
            "automata draw model.json -o model.svg",
            "automata draw model.json -o model.dot",
            f"automata draw orders.json orders.csv -o map.svg {_LOG}",
        ],
    ),
}
