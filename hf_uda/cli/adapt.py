from collections.abc import Sequence

from hf_uda.cli.parsing import Parser
from hf_uda.cli.printing import print_outcome
from hf_uda.cli.training_flags import add_training_flags
from hf_uda.job import adapt


def run(parser: Parser, arguments: Sequence[str]) -> None:
    parser.add_inputs(needs_source=False)
    parser.add_argument("--output_dir", required=True, help="Becomes the loadable model.")
    add_training_flags(parser)
    flags = parser.flags(arguments)
    print_outcome(adapt(**flags), flags["output_dir"])
