"""Time hf-uda at each interface, beside its peers and its limits. Use an idle Linux machine."""

from benchmarks import common
from benchmarks.speed import commands, decoding, inference, methods, race, scale, training

SECTIONS = {
    "training": training.report,
    "methods": methods.report,
    "inference": inference.report,
    "decoding": decoding.report,
    "commands": commands.report,
    "scale": scale.report,
    "race": race.report,
}


def main() -> None:
    options = common.parser(__doc__)
    options.add_argument("sections", nargs="*", help=f"Default: all of {', '.join(SECTIONS)}.")
    training.add_flags(options)
    options.add_argument("--models", nargs="+", default=["resnet18.tv_in1k", "resnet50.tv_in1k"])
    options.add_argument(
        "--counts", type=int, nargs="+", default=[4_000, 40_000, 400_000], help="For scale."
    )
    options.add_argument(
        "--patience",
        type=float,
        default=10,
        help="The race stops skada at this many times our time.",
    )
    args = options.parse_args()
    if unknown := set(args.sections) - SECTIONS.keys():
        options.error(f"there is no section {', '.join(unknown)}")
    print(common.hardware())
    for name in args.sections or SECTIONS:
        print(f"\n## {name}", flush=True)
        SECTIONS[name](args)


if __name__ == "__main__":
    main()
