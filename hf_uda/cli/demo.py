from collections.abc import Sequence
from typing import Any

from hf_uda.cli.parsing import Parser
from hf_uda.cli.printing import print_outcome

DEFAULT_FOLDER = "runs/demo"
SETTINGS: dict[str, Any] = {
    "method": "skar",
    "model": "digits_small",
    "mode": "finetune",
    "max_steps": 600,
}


def run(parser: Parser, arguments: Sequence[str]) -> None:
    parser.add_argument("--output_dir", help=f"Default: {DEFAULT_FOLDER}.")
    parser.add_argument("--seed", type=int, help="Default: 42.")
    parser.add_argument("--overwrite", action="store_true", help="Replace an earlier run.")
    flags: dict[str, Any] = {"output_dir": DEFAULT_FOLDER} | parser.flags(arguments)

    import hf_uda
    from hf_uda.data.demo_digits import handwritten_digits, printed_digits

    results = hf_uda.adapt(printed_digits(), handwritten_digits(), **SETTINGS, **flags)
    print("Printed digits to handwritten digits, with no target label used in training:")
    print(f"  before, source only: {results['source_only_target_accuracy']:.1%}")
    print(f"  after, SKAR:         {results['target_accuracy']:.1%}")
    print_outcome(results, flags["output_dir"])
