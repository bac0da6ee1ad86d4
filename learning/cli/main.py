"""The `automata` command: parse the arguments, run one subcommand, and report any failure.

A subcommand's module is imported only when it runs, so help loads nothing but the parser.
"""

import atexit
import gc
import importlib
import os
import sys
from argparse import Namespace
from collections.abc import Sequence
from contextlib import suppress

from automata.errors import AutomataError
from learning.cli.advice import READING, as_options
from learning.cli.console import prepare_streams, reporting_to_user, say
from learning.cli.parser import parse

FAILED = 2
INTERRUPTED = 130  # as a shell reports SIGINT
PIPE_CLOSED = 141  # and SIGPIPE


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit status."""
    if arguments is None:
        _reduce_garbage_collection()
    try:
        prepare_streams()
        options = parse(arguments)
        status = _run(options)
        sys.stdout.flush()
    except SystemExit as request:  # help, or a usage error
        return int(request.code or 0)
    except AutomataError as error:
        return _fail(as_options(error, READING))
    except MemoryError:
        return _fail("there is not enough memory for this")
    except KeyboardInterrupt:
        say("automata: interrupted")
        if arguments is None:
            os._exit(INTERRUPTED)  # a normal exit would wait for a thread that is compiling
        return INTERRUPTED
    except BrokenPipeError:
        _discard_output()
        return PIPE_CLOSED
    except OSError as error:
        _discard_output()
        return _fail(str(error))
    return status


def _reduce_garbage_collection() -> None:
    """Imports leave very many lasting objects; sweeping them is a third of a short run."""
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)


def _run(options: Namespace) -> int:
    module = importlib.import_module(f"learning.cli.{options.module}")  # noqa: TID251
    with reporting_to_user(quiet=options.quiet):
        return int(getattr(module, options.command.replace("-", "_"))(options) or 0)


def _fail(message: str) -> int:
    say(f"automata: error: {message}")
    return FAILED


def _discard_output() -> None:
    """Otherwise Python would try again at exit, and complain."""
    with suppress(OSError), open(os.devnull, "w") as nowhere:
        os.dup2(nowhere.fileno(), sys.stdout.fileno())
