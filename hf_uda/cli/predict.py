from collections.abc import Sequence

from hf_uda.cli.parsing import Parser
from hf_uda.console import say
from hf_uda.prediction import PredictOptions, predict


def run(parser: Parser, arguments: Sequence[str]) -> None:
    parser.add_argument("--model", required=True, help="A run folder, or any Hub image classifier.")
    parser.add_argument("--images", required=True, help="Any input of `adapt`, or one image.")
    parser.add_argument("--output", required=True, help="A .csv or .parquet file.")
    parser.add_argument(
        "--overwrite", action="store_true", help="Replace a file that holds no predictions."
    )
    parser.add_fields("more options", PredictOptions)
    flags = parser.flags(arguments)
    predict(**flags)
    say(f"Wrote {flags['output']}.")
