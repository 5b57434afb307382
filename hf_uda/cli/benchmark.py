import gc
import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from hf_uda.analysis.drawing import Drawing, save_figures
from hf_uda.benchmark import TRACKED_POINTS, run_benchmark
from hf_uda.cli import exit_code
from hf_uda.cli.parsing import Parser
from hf_uda.cli.training_flags import add_training_flags
from hf_uda.console import is_main_process
from hf_uda.data.registry import DATASETS, registered_name
from hf_uda.recipe import Recipe

_DATASET_HELP = f"{', '.join(DATASETS)}, or a folder with one sub-folder per domain."


def run(parser: Parser, arguments: Sequence[str]) -> None:
    parser.add_argument("--dataset", required=True, help=_DATASET_HELP)
    parser.add_argument(
        "--keep_models", action="store_true", help="Also write each run's model, card and report."
    )
    flags = _flags(parser, arguments)
    _run(Recipe(flags.pop("dataset"), keep_models=flags.pop("keep_models", False)), flags)


def run_recipe(recipe: Recipe, arguments: Sequence[str] | None = None) -> int:
    """The command line of a script in `recipes/`. Returns its exit code."""
    parser = _script_parser()
    parser.add_argument("--dataset", help=f"In place of {recipe.dataset}: {_DATASET_HELP}")

    def run_it() -> None:
        flags = _flags(parser, sys.argv[1:] if arguments is None else arguments)
        dataset, chosen = flags.pop("dataset", recipe.dataset), recipe
        if (registered_name(dataset) or dataset) != recipe.dataset:
            chosen = replace(recipe, dataset=dataset, tasks=(), published={})
        _run(chosen, {"output_dir": _script_folder()} | flags)

    return exit_code(run_it)


def run_drawing(figures: Mapping[str, Drawing], arguments: Sequence[str] | None = None) -> int:
    """The command line of a recipe whose figures need no training."""
    parser = _script_parser()
    parser.add_argument("--output_dir", default=_script_folder(), help="Gets the figures.")
    folder = Path(parser.parse_args(arguments).output_dir).expanduser()
    return exit_code(lambda: save_figures(figures, [], folder))


def _script_parser() -> Parser:
    name = Path(sys.argv[0]).name
    return Parser(prog=f"python {name}", description=sys.modules["__main__"].__doc__)


def _script_folder() -> str:
    return f"runs/{Path(sys.argv[0]).stem}"


def _flags(parser: Parser, arguments: Sequence[str]) -> dict[str, Any]:
    parser.add_argument(
        "--data_dir", help="The data set's folder. Default: from the Hub, if it is there."
    )
    parser.add_argument("--tasks", nargs="+", metavar="SOURCE:TARGET", help="Default: all.")
    parser.add_argument(
        "--methods",
        nargs="+",
        metavar="NAME",
        help="The methods, or a recipe's variants, to compare.",
    )
    parser.add_argument(
        "--seeds", type=int, metavar="N", help="Runs of each, counting up from --seed."
    )
    parser.add_argument("--splits_dir", help="The standard few-shot lists. Default: fetched once.")
    parser.add_argument(
        "--track",
        type=int,
        metavar="N",
        help=f"Score N checkpoints a run, for the selection columns. Default: {TRACKED_POINTS}.",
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
