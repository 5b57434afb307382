"""skada's loop in the `training` section: at its defaults, or at its best.

At its best, the network is channels-last under autocast, the optimiser is fused, and on a GPU
skorch compiles the network.
"""

from typing import Any

from benchmarks import common
from benchmarks.peer import skada_mcc
from benchmarks.speed.training import print_step_time, worker_flags


def main() -> None:
    args, ends = worker_flags(__doc__), []
    best, on_gpu = args.loop == "skada-best", skada_mcc.DEVICE.type == "cuda"
    settings: dict[str, Any] = {"optimizer__fused": True, "compile": on_gpu} if best else {}
    count = args.batch_size * (args.warm_up + args.steps)
    source, target = (
        skada_mcc.read(args.data, name, args.image_size, count) for name in ("amazon", "webcam")
    )
    skada_mcc.fit(
        skada_mcc.resnet(args.model, best),
        source,
        target[0],
        lambda: ends.append(common.now()),
        batch_size=args.batch_size,
        max_epochs=1,
        **settings,
    )
    print_step_time(ends, args)


if __name__ == "__main__":
    main()
