"""The `hf-uda` command. Only the subcommand that runs is imported, so `--help` is instant."""

import argparse
import io
import sys
from collections.abc import Callable, Sequence

from hf_uda import __version__
from hf_uda.cli.parsing import Parser
from hf_uda.errors import HfUdaError
from hf_uda.importing import import_quickly

COMMANDS = {
    "demo": "adapt from printed to handwritten digits, with no download",
    "inspect": "show what a source and a target hold",
    "adapt": "train a classifier for the target, with evidence that it works",
    "predict": "classify images",
    "evaluate": "score a classifier on labelled images",
    "push": "upload a run's model and card to the Hub",
    "benchmark": "run methods x tasks x seeds and print a table",
    "cache": "show or clear the cache",
}


def main(argv: Sequence[str] | None = None) -> int:
    arguments = list(sys.argv[1:] if argv is None else argv)
    parser = Parser(
        prog="hf-uda",
        description="Image domain adaptation on the Hugging Face stack.",
        epilog="commands:\n" + "\n".join(f"  {name:<11}{text}" for name, text in COMMANDS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"hf-uda {__version__}")
    parser.add_argument(
        "command", choices=COMMANDS, metavar="COMMAND", help="see `hf-uda COMMAND --help`"
    )
    name = parser.parse_args(arguments[:1]).command
    own_parser = Parser(
        prog=f"hf-uda {name}", description=f"{COMMANDS[name][0].upper()}{COMMANDS[name][1:]}."
    )
    module = f"hf_uda.cli.{name}"
    return exit_code(lambda: import_quickly(module, argv is None).run(own_parser, arguments[1:]))


def exit_code(command: Callable[[], None]) -> int:
    """Run a command, turning the failures that a user can mend into a message."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # A class name must not crash a narrow console.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        command()
    except HfUdaError as error:
        print(f"hf-uda: {error}", file=sys.stderr)
        return error.exit_code
    except (PermissionError, NotADirectoryError, FileExistsError) as error:
        print(f"hf-uda: {error.filename}: {error.strerror}.", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("hf-uda: interrupted.", file=sys.stderr)
        return 130
    return 0
