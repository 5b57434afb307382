import json
from collections.abc import Sequence
from pathlib import Path

from hf_uda.cli.parsing import Parser
from hf_uda.data.loading import load_task
from hf_uda.data.options import DataOptions
from hf_uda.data.summary import format_summary
from hf_uda.data.thumbnails import write_thumbnails
from hf_uda.preprocessing import Preprocessing


def run(parser: Parser, arguments: Sequence[str]) -> None:
    parser.add_inputs()
    parser.add_argument(
        "--shots", type=int, help="Draw this many labels per class from the target."
    )
    parser.add_argument("--seed", type=int, help="Seeds that draw.")
    parser.add_argument("--json", action="store_true", help="Print JSON, alone on stdout.")
    parser.add_argument(
        "--thumbnails", metavar="DIR", help="Write each picture as the model sees it."
    )
    parser.add_argument("--model", help="The backbone whose view the thumbnails show.")
    parser.add_argument("--image_size", type=int, help="The side of the thumbnails. Default: 224.")
    parser.add_fields("reading the inputs", DataOptions)
    flags = parser.flags(arguments)
    as_json, thumbnails = flags.pop("json", False), flags.pop("thumbnails", None)
    preprocessing = _preprocessing(flags.pop("model", None), flags.pop("image_size", None))

    task = load_task(**flags)
    if thumbnails:
        write_thumbnails(task, preprocessing, Path(thumbnails).expanduser())
    summary = task.summary()
    print(json.dumps(summary, indent=2) if as_json else format_summary(summary, complete=True))


def _preprocessing(model: str | None, image_size: int | None) -> Preprocessing:
    if model is None and image_size is None:
        return (
            Preprocessing()
        )  # The default model's, without the seconds that importing timm takes.
    from hf_uda.models.backbone import DEFAULT_MODEL, describe_backbone

    return describe_backbone(model or DEFAULT_MODEL, image_size).preprocessing
