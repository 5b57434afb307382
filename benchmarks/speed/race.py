"""From folders to 90% on Office-31's amazon to webcam, with weights downloaded but a cold cache."""

import argparse
import json
import tempfile
from pathlib import Path

from benchmarks import common, peer
from benchmarks.speed import watching


def report(args: argparse.Namespace) -> None:
    skada = [peer.python(), "-m", "benchmarks.peer.skada_race", "--data", args.data]
    for name in (common.DEFAULT_MODEL, "resnet50.tv_in1k"):
        common.backbone(name)
    with tempfile.TemporaryDirectory() as name:
        cache, run, office = Path(name, "cache"), Path(name, "run"), args.data / "office31"
        inputs = ["--source", office / "amazon", "--target", office / "webcam"]
        ours = watching.run([*watching.HF_UDA, "adapt", *inputs, "--output_dir", run], cache)
        accuracy = 100 * json.loads((run / "results.json").read_text())["target_accuracy"]
        rows = [["hf-uda adapt", f"{ours.seconds:.1f}", f"{accuracy:.1f}", f"{ours.gigabytes:.1f}"]]
        for way in (["finetune", "--seconds", args.patience * ours.seconds], ["frozen"]):
            done = watching.run([*skada, *way], cache)
            rows += [
                [
                    score["way"],
                    f"{score['seconds']:.1f}",
                    f"{score['accuracy']:.1f}",
                    f"{done.gigabytes:.1f}",
                ]
                for score in map(json.loads, done.printed.splitlines())
            ]
    common.print_table(["", "seconds", "accuracy", "peak GB"], rows)
