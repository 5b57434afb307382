import gc
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from hf_uda.benchmark import Recipe, run_benchmark
from hf_uda.cli import exit_code
from hf_uda.cli.parsing import Parser
from hf_uda.cli.training_flags import add_training_flags
from hf_uda.console import is_main_process
from hf_uda.data.registry import DATASETS


def run(parser: Parser, arguments: Sequence[str]) -> None:
    parser.add_argument(
        "--dataset",
        required=True,
        help=f"{', '.join(DATASETS)}, or a folder with one sub-folder per domain.",
    )
    parser.add_argument(
        "--keep_models", action="store_true", help="Also write each run's model, card and report."
    )
    flags = _flags(parser, arguments)
    _run(Recipe(flags.pop("dataset"), keep_models=flags.pop("keep_models", False)), flags)


def run_recipe(recipe: Recipe, arguments: Sequence[str] | None = None) -> int:
    """The command line of a script in `recipes/`. Returns its exit code."""
    script = Path(sys.argv[0])
    parser = Parser(prog=f"python {script.name}", description=sys.modules["__main__"].__doc__)
    given = sys.argv[1:] if arguments is None else arguments
    return exit_code(
        lambda: _run(recipe, {"output_dir": f"runs/{script.stem}"} | _flags(parser, given))
    )


def _flags(parser: Parser, arguments: Sequence[str]) -> dict[str, Any]:
    parser.add_argument(
        "--data_dir", help="The data set's folder. Default: from the Hub, if it is there."
    )
    parser.add_argument("--tasks", nargs="+", metavar="SOURCE:TARGET", help="Default: all.")
    parser.add_argument("--methods", nargs="+", metavar="NAME", help="The methods to compare.")
    parser.add_argument(
        "--seeds", type=int, metavar="N", help="Runs of each, counting up from --seed."
    )
    parser.add_argument("--splits_dir", help="The standard few-shot lists. Default: fetched once.")
    parser.add_argument(
        "--track",
        type=int,
        metavar="N",
        help="Also score N checkpoints of each run, for the selection columns.",
    )
    parser.add_argument("--output_dir", help="Gets one folder per run, and the table.")
    add_training_flags(parser)
    return parser.flags(arguments)


def _run(recipe: Recipe, flags: dict[str, Any]) -> None:
    # Trainer collects garbage at every start, which would rescan all that was imported.
    gc.freeze()
    table = run_benchmark(recipe, flags.pop("output_dir", "runs/benchmark"), **flags)
    if is_main_process():
        print(table.markdown())
