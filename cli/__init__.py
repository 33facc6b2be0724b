"""The `trono` command. Each subcommand is a module here, with a `command` function and its `EXAMPLES`.

They import the rest of Trono inside that function, so that `--help` is instant.
"""

import atexit
import gc
import importlib
import io
import os
import signal
import sys
import warnings
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from ..runtime.errors import TronoError, TronoWarning, exit_for_signal

USER_ERROR = 2

#: By job, in the order of use. Each has a line that fits a narrow terminal.
COMMANDS = {
    "Train": {
        "train": "Train an agent by self-play, or from records.",
        "sweep": "Train a grid of settings, and compare them over seeds.",
        "tune": "Search ranges of settings for the best recipe.",
    },
    "Evaluate": {
        "match": "Play two agents, and say which is better.",
        "rate": "Play a tournament, and give each agent's Elo.",
        "exploit": "Train best responses, to find an agent's weaknesses.",
        "solve": "Find the exact value of a small game.",
    },
    "Understand": {
        "explain": "Show what an agent makes of one position.",
        "analyse": "Find the blunders and the luck in recorded games.",
        "openings": "List the commonest first decisions in recorded games.",
        "replay": "Check recorded games against the rules, and show one.",
    },
    "Play and share": {
        "play": "Play against a bot in your browser.",
        "export": "Write a bot that runs without Python, or a web page.",
        "engine": "Serve a bot to a chess program, or another frontend.",
    },
    "Bring your own": {
        "check": "Test the rules of a game that you wrote.",
    },
    "Look up": {
        "help": "List the recipes, config keys, agents' names or games.",
    },
}


class _ByJob(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(len(name) for summaries in COMMANDS.values() for name in summaries)
        for job, summaries in COMMANDS.items():
            with formatter.section(job):
                formatter.write_dl([(name.ljust(width), summary) for name, summary in summaries.items()])


def _epilog(examples: tuple[str, ...]) -> str:
    # `\b` keeps a paragraph's lines as they are.
    return "\b\nExamples:\n" + "\n".join(f"  {example}" for example in examples)


# Plain help, since importing rich would take longer than all the rest.
app = typer.Typer(
    cls=_ByJob,
    epilog="Start with: trono train. Each command has examples under trono COMMAND --help.",
    context_settings={"help_option_names": ["--help", "-h"], "max_content_width": 100},
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"trono {version('trono')}")
        raise typer.Exit


@app.callback()
def _trono(
    _: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """Train, rate and export self-play agents for Throne, chess and your own games."""


for _summaries in COMMANDS.values():
    for _name, _summary in _summaries.items():
        _module = importlib.import_module(f".{_name}", __name__)
        for _spelling in (_name, *getattr(_module, "OTHER_SPELLINGS", ())):
            _register = app.command(
                _spelling, short_help=_summary, epilog=_epilog(_module.EXAMPLES), hidden=_spelling != _name
            )
            _register(_module.command)


def main(arguments: list[str] | None = None) -> None:
    """Run a command, and exit with its status."""
    if arguments is None:  # the process is ours
        gc.set_threshold(50_000)  # imports make many objects and no garbage
        atexit.register(gc.freeze)  # spares a last collection, which is most of the time that exiting takes
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # a name outside the code page must not end a command
            stream.reconfigure(errors="backslashreplace")
    usual = warnings.formatwarning
    warnings.formatwarning = lambda message, category, *details, **more: (
        f"warning: {message}\n" if category is TronoWarning else usual(message, category, *details, **more)
    )
    on_sigterm = signal.signal(signal.SIGTERM, exit_for_signal)
    try:
        status = app(arguments, prog_name="trono", standalone_mode=False)
    except TronoError as error:
        status = _complain(str(error))
    except MemoryError as error:
        status = _complain(f"out of memory. {error}")
    except BrokenPipeError:  # as in `trono rate ... | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        status = 1
    except Exception as error:
        if not hasattr(error, "format_message"):  # typer does not export the class of its usage errors
            raise
        status = _complain(error.format_message())
    finally:
        warnings.formatwarning = usual
        signal.signal(signal.SIGTERM, on_sigterm)
    sys.exit(status or 0)


def _complain(message: str) -> int:
    if message.startswith("Usage:"):  # `trono` alone
        print(message, file=sys.stderr)
    elif message:
        print("error:", " ".join(line.strip() for line in message.splitlines()), file=sys.stderr)
    return USER_ERROR
