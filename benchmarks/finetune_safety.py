"""Is `auto` safe when it fine-tunes? ResNet-18 from webcam to amazon, with unequal class shares."""

from benchmarks import common
from hf_uda.data.batches import generator


def main() -> None:
    options = common.parser(__doc__)
    options.add_argument("--image_size", type=int, default=64)
    options.add_argument("--max_steps", type=int, default=200)
    args = options.parse_args()
    whole = common.whole_task(args.data, "office31", "webcam", "amazon")
    labels, rng = whole.hidden_labels, generator("finetune")
    tasks = {
        "long-tailed target": whole.select("target", common.long_tail(labels, rng)),
        "a third of the classes": whole.select("target", common.some_classes(labels, 10, rng)),
        "one class": whole.select("target", common.some_classes(labels, 1, rng)),
        "long-tailed source": whole.select("source", common.long_tail(whole.labels["source"], rng)),
    }
    model = common.backbone("resnet18.tv_in1k", args.image_size)
    settings = {"mode": "finetune", "max_steps": args.max_steps, "head": "linear"}
    rows, baselines = [], {}
    for name, task in tasks.items():
        if task.source not in baselines:
            baselines[task.source] = common.train("source_only", task, model, **settings)
        baseline = baselines[task.source]
        baseline.task = task
        results = common.compared(common.train("auto", task, model, **settings), baseline)
        figures = (results["source_only_target_accuracy"], results["target_accuracy"])
        rows.append([name, *(f"{100 * value:.1f}" for value in figures), results["exported"]])
    common.print_table(["", "source only", "auto", "exported"], rows)


if __name__ == "__main__":
    main()
