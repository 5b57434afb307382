"""SIGKILL at seeded moments of a run; resuming then gives an unbroken run's weights."""

import json
import signal

import numpy as np
import pytest

import hf_uda
from tests.support import run_python

# The libraries are imported once; each victim is a fork that dies at the n-th call of a function.
KILLER = """
import json, os, pkgutil, signal, sys
import hf_uda.api

statuses = []
for flags, owner, name, calls in json.loads(sys.argv[1]):
    if pid := os.fork():
        statuses.append(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
        continue
    holder = pkgutil.resolve_name(owner)
    original, left = getattr(holder, name), iter(range(calls - 1))

    def dying(*args, **kwargs):
        result = original(*args, **kwargs)
        if next(left, None) is None:
            os.kill(os.getpid(), signal.SIGKILL)
        return result

    setattr(holder, name, dying)
    os.environ["HF_UDA_CACHE"] = flags["output_dir"] + "-cache"
    hf_uda.adapt(**flags)
    os._exit(0)
print(json.dumps(statuses))
"""
# Where to die, and after how many calls at most.
MOMENTS = {
    "decoding": ("hf_uda.data.pixels", "stored_pixels", 48),
    "storing": ("hf_uda.data.store:RowStore", "_write_shard", 4),
    "baseline step": ("transformers:Trainer", "training_step", 8),
    "any step": ("transformers:Trainer", "training_step", 16),
    "opening a checkpoint": ("hf_uda.run_folder", "begin_checkpoint", 6),
    "saving weights": ("hf_uda.trainers.base:DomainAdaptationTrainer", "_save", 6),
    "saving the optimiser": ("transformers:Trainer", "_save_optimizer_and_scheduler", 6),
    "closing a checkpoint": ("hf_uda.run_folder", "finish_checkpoint", 6),
    "exporting": ("hf_uda.outcome", "write_predictions", 2),
    "renaming into place": ("pathlib:Path", "replace", 5),
}


@pytest.mark.parametrize(
    ("method", "moments"),
    [
        ("cssda", ["saving the optimiser", "renaming into place"]),
        pytest.param("skar", list(MOMENTS), marks=pytest.mark.slow),
        pytest.param("cssda", list(MOMENTS), marks=pytest.mark.slow),
    ],
)
def test_killed_and_resumed(method, moments, source, target, quick, resnet, tmp_path, monkeypatch):
    flags = quick | {
        "source": str(source),
        "target": str(target),
        "method": method,
        "model": resnet,
    }
    flags |= {"mode": "finetune", "save_steps": 3, "no_report": True, "use_cpu": True}
    flags |= {"shots": 1} if method == "cssda" else {}
    rng, victims = np.random.default_rng(len(method)), []
    for number, moment in enumerate(moments):
        owner, name, most = MOMENTS[moment]
        victims.append(
            (
                flags | {"output_dir": str(tmp_path / str(number))},
                owner,
                name,
                int(rng.integers(most)) + 1,
            )
        )
    assert json.loads(run_python("-c", KILLER, json.dumps(victims)).stdout) == [
        -signal.SIGKILL
    ] * len(moments)

    hf_uda.adapt(output_dir=tmp_path / "unbroken", **flags)
    for number, (flags, *_) in enumerate(victims):
        folder = tmp_path / str(number)
        assert not (folder / "results.json").exists()
        monkeypatch.setenv("HF_UDA_CACHE", f"{folder}-cache")
        hf_uda.adapt(resume_from_checkpoint=True, **flags)
        for name in ("model.safetensors", "predictions.csv"):
            assert (folder / name).read_bytes() == (tmp_path / "unbroken" / name).read_bytes(), (
                moments[number]
            )
        assert not list(folder.glob(".staging*"))
