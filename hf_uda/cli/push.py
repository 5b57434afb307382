from collections.abc import Sequence

from hf_uda.cli.parsing import Parser


def run(parser: Parser, arguments: Sequence[str]) -> None:
    parser.usage = "hf-uda push RUN_DIR --repo_id USER/NAME [options]"
    parser.add_argument("run_dir", metavar="RUN_DIR", help="A folder written by `hf-uda adapt`.")
    parser.add_argument("--repo_id", required=True, help="Created, private, if it does not exist.")
    parser.add_argument(
        "--public", action="store_true", help="Create, or write to, a public repository."
    )
    parser.add_argument("--overwrite", action="store_true", help="Replace another model there.")
    flags = parser.flags(arguments)

    from hf_uda.hub.upload import push

    print(push(**flags))
