"""Each command as a user runs it, start-up included."""

import argparse
import tempfile
from pathlib import Path

from benchmarks import common
from benchmarks.speed import watching
from benchmarks.speed.inputs import write_many_classes, write_photos


def report(args: argparse.Namespace) -> None:
    rows = []

    def time(title: str, *words: object, cache: Path | None = None, code: int = 0) -> None:
        done = watching.run([*watching.HF_UDA, *words], cache, code)
        rows.append([title, f"{done.seconds:.2f}", f"{done.gigabytes:.2f}"])

    common.train("auto", common.task_for("auto", args.data), max_steps=1)  # Warms the cache.
    with tempfile.TemporaryDirectory() as name:
        scratch, office, digits = Path(name), args.data / "office31", args.data / "digits"
        cold, csv = scratch / "cache", ["--output", scratch / "out.csv"]
        time("--help", "--help")
        time("--version", "--version")
        time("an unknown command", "adpat", code=2)
        time("adapt --help", "adapt", "--help")

        pair = ["--source", office / "amazon", "--target", office / "webcam"]
        time("inspect, Office-31, cold cache", "inspect", *pair, cache=cold)
        time("inspect, Office-31, again", "inspect", *pair, cache=cold)
        run = scratch / "run"
        time("adapt, Office-31, warm cache", "adapt", *pair, "--output_dir", run)
        time("the same, --no_report", "adapt", *pair, "--output_dir", scratch / "b", "--no_report")
        shot = ["--method", "shot", "--model", run, *pair[2:], "--output_dir", scratch / "c"]
        time("shot on that run, with no source", "adapt", *shot)
        one = next((office / "webcam").rglob("*.jpg"))
        time("predict, one image", "predict", "--model", run, "--images", one, *csv)

        write_photos(photos := scratch / "photos", args.data, 32)
        time(
            "inspect, 32 photos of 12 megapixels",
            "inspect",
            "--source",
            photos,
            "--target",
            photos,
            cache=cold,
        )
        time("predict, those", "predict", "--model", run, "--images", photos, *csv)
        time("evaluate, those", "evaluate", "--model", run, "--data", photos)

        time("demo, 16 px digits", "demo", "--output_dir", demo := scratch / "demo", cache=cold)
        usps = digits / "usps"
        time(
            "inspect, 70,000 MNIST and 9,298 USPS",
            "inspect",
            "--source",
            digits / "mnist",
            "--target",
            usps,
            cache=cold,
        )
        time("predict, 9,298 USPS of 16 px", "predict", "--model", demo, "--images", usps, *csv)
        time("evaluate, its 2,007 test images", "evaluate", "--model", demo, "--data", usps)

        many, run = write_many_classes(scratch / "many", 20_000), scratch / "d"
        time(
            "adapt, 20,000 tiny images in 345 classes, cold",
            "adapt",
            *many,
            "--output_dir",
            run,
            cache=cold,
        )
        time(
            "evaluate, 10,000 of those",
            "evaluate",
            "--model",
            run,
            "--data",
            scratch / "many/target",
        )
    common.print_table(["command", "seconds", "peak GB"], rows)
