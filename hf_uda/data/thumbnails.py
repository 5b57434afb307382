"""Each picture of a task as the model sees it."""

from pathlib import Path, PurePosixPath

from PIL import Image

from hf_uda.console import progress
from hf_uda.data.pixels import Pixels, column
from hf_uda.data.task import AdaptationTask
from hf_uda.preprocessing import Preprocessing

_BATCH = 64


def write_thumbnails(task: AdaptationTask, preprocessing: Preprocessing, folder: Path) -> None:
    """Write `folder/<role>/<path>.png`."""
    centre = preprocessing.centre
    for role, dataset in task.roles.items():
        pixels, paths = Pixels(dataset, preprocessing, cache=False), column(dataset, "path")
        for start in progress(range(0, len(paths), _BATCH), f"Drawing the {role}", unit="batch"):
            rows = range(start, min(start + _BATCH, len(paths)))
            for row, picture in zip(rows, pixels[rows], strict=True):
                file = folder / role / f"{_inside(paths[row])}.png"
                file.parent.mkdir(parents=True, exist_ok=True)
                Image.fromarray(picture[centre, centre]).save(file, compress_level=1)


def _inside(path: str) -> PurePosixPath:
    """A listed path may be absolute or climb upwards; its thumbnail stays in the folder."""
    parts = path.replace("\\", "/").replace(":", "_").split("/")
    return PurePosixPath(*("__" if part == ".." else part for part in parts if part))
