"""From folders to 90% on Office-31's amazon to webcam, with weights downloaded but a cold cache."""

import argparse
import json
import tempfile
from pathlib import Path

from benchmarks import common, peer
from benchmarks.speed import training, watching


def report(args: argparse.Namespace) -> None:
    skada = [peer.python(), "-m", "benchmarks.peer.skada_race", "--data", args.data]
    for name in (common.DEFAULT_MODEL, "resnet50.tv_in1k"):
        common.backbone(name)
    with tempfile.TemporaryDirectory() as name:
        cache, run, office = Path(name, "cache"), Path(name, "run"), args.data / "office31"
        inputs = ["--source", office / "amazon", "--target", office / "webcam"]
        ours = watching.run([*watching.HF_UDA, "adapt", *inputs, "--output_dir", run], cache)
        accuracy = 100 * json.loads((run / "results.json").read_text())["target_accuracy"]
        rows = [["hf-uda adapt", f"{ours.seconds:.1f}", f"{accuracy:.1f}"]]
        pace, _ = training.time_step("skada", "mcc", "resnet50.tv_in1k", 32, args)
        allowed = ["--seconds", args.patience * ours.seconds, "--step_seconds", pace]
        for way in (["frozen"], ["finetune", *allowed]):
            scores = map(json.loads, watching.run([*skada, *way], cache).printed.splitlines())
            rows += [[s["way"], f"{s['seconds']:.1f}", f"{s['accuracy']:.1f}"] for s in scores]
    common.print_table(["", "seconds", "accuracy"], rows)
