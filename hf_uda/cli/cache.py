from collections.abc import Sequence

from hf_uda.cli.parsing import Parser
from hf_uda.files import cache_root, cache_sizes, clear_cache


def run(parser: Parser, arguments: Sequence[str]) -> None:
    parser.add_argument("--clear", action="store_true", default=False, help="Delete the cache.")
    flags = parser.flags(arguments)
    sizes = cache_sizes()
    if flags["clear"]:
        clear_cache()
        print(f"Removed {sum(sizes.values()) / 1e6:,.1f} MB from {cache_root()}.")
        return
    print(cache_root())
    for area, size in sizes.items():
        print(f"  {area:<12}{size / 1e6:>12,.1f} MB")
