import json
from collections.abc import Sequence

from hf_uda.cli.parsing import Parser
from hf_uda.evaluation.scoring import METRIC_NAMES
from hf_uda.prediction import PredictOptions, evaluate


def run(parser: Parser, arguments: Sequence[str]) -> None:
    parser.add_argument("--model", required=True, help="A run folder, or any Hub image classifier.")
    parser.add_argument(
        "--data", required=True, help="Labelled images, in any form that `adapt` takes."
    )
    parser.add_argument("--json", action="store_true", help="Print JSON, with each class's recall.")
    parser.add_fields("more options", PredictOptions)
    flags = parser.flags(arguments)
    as_json = flags.pop("json", False)
    metrics = evaluate(**flags)
    if as_json:
        print(json.dumps(metrics, indent=2))
        return
    print(f"{'Images':<20}{metrics['images']:>8,}")
    for key, name in METRIC_NAMES.items():
        print(f"{name:<20}{metrics[key]:>8.1%}")
