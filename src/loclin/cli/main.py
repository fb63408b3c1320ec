"""The `loclin` program. Commands import what is heavy only when they run."""

import atexit
import gc
import io
import os
import signal
import sys
from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

import loclin
from loclin.cli.options import with_groups
from loclin.errors import LoclinError, for_command_line
from loclin.progress import say

# Each is a function in the module of the same name.
_COMMANDS = "demo train predict evaluate explain learn serve export compare info warmup"


class _Command(TyperCommand):
    """Lists options under their headings, as Typer does only with Rich, which is slow to load."""

    def format_options(self, ctx: Any, formatter: Any) -> None:
        sections: dict[str, list[tuple[str, str]]] = {}
        for parameter in self.get_params(ctx):
            heading = getattr(parameter, "rich_help_panel", None)
            if record := parameter.get_help_record(ctx):
                if parameter.param_type_name == "argument":  # Typer would add its Python type
                    record = parameter.metavar or record[0], record[1]
                heading = heading or f"{parameter.param_type_name.title()}s"
                sections.setdefault(heading, []).append(record)
        for heading, records in sections.items():
            with formatter.section(heading):
                formatter.write_dl(records, col_max=24)


app = typer.Typer(
    rich_markup_mode=None,
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["--help", "-h"], "max_content_width": 100},
)
for name in _COMMANDS.split():
    command = getattr(import_module(f"loclin.cli.{name}"), name)
    app.command(cls=_Command)(with_groups(command))


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"loclin {loclin.__version__}")
        raise typer.Exit


@app.callback()
def program(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Fast nonlinear classification and regression on tables, with nothing to tune.

    Start with: loclin train rows.csv -o rows.loclin
    """


def main() -> None:
    """Tune the process, which is ours alone, and run its command."""
    # Imports make very many lasting objects. Searching them for garbage, while they load and
    # again at exit, would take a third of a short run.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    # Our own threads divide the work, so BLAS's would only compete with them.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that drafts are removed
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a label may not fit the locale
    run(sys.argv[1:])


def run(arguments: list[str]) -> None:
    """Run a command. A mistake ends with a message and status 1, and Ctrl-C with status 130."""
    try:
        app(arguments, prog_name="loclin")
    except (LoclinError, OSError) as error:
        say(f"Error: {for_command_line(error)}")
        sys.exit(1)
    except MemoryError:
        say("Error: out of memory. Give a smaller --memory, so that more rows stay on disk.")
        sys.exit(1)
