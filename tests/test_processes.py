"""Several processes on the CPU, over gloo."""

import json
import socket
import subprocess
import sys

import pytest
import torch
from safetensors.torch import load_file

import hf_uda
from hf_uda import METHODS
from tests.support import ROOT, read_csv, run_python

# One launch runs many cases, since starting the processes is most of the cost.
SCRIPT = """
import json, sys
import hf_uda
for flags in json.loads(sys.argv[1]):
    hf_uda.adapt(**flags)
"""


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@pytest.fixture
def cases(source, target, labelled, quick, tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)

    def cases(name, pairs):
        inputs = {"source": str(source), "target": str(target), "target_labeled": str(labelled)}
        shared = quick | inputs | {"max_steps": 20, "use_cpu": True, "no_report": True}
        return [
            shared
            | {
                "method": method,
                "mode": mode,
                "output_dir": str(tmp_path / name / f"{method}-{mode}"),
            }
            for method, mode in pairs
        ]

    return cases


def assert_same_as_one_process(runs, tmp_path):
    for number, flags in enumerate(runs):
        alone, shared = tmp_path / f"alone-{number}", tmp_path / flags["output_dir"]
        hf_uda.adapt(**flags | {"output_dir": alone, "no_baseline": True})
        assert json.loads((shared / "results.json").read_text())["hardware"]["processes"] == 2
        weights = [load_file(folder / "model.safetensors") for folder in (shared, alone)]
        torch.testing.assert_close(*weights, atol=1e-5, rtol=0, msg=lambda m, f=flags: f"{f} {m}")
        rows = [
            [(r["path"], r["label"]) for r in read_csv(f / "predictions.csv")]
            for f in (shared, alone)
        ]
        assert rows[0] == rows[1]


def torchrun(*arguments, **options):
    address = ["--master-addr", "127.0.0.1", "--master-port", free_port()]
    return run_python(
        "-m", "torch.distributed.run", "--nproc-per-node", 2, *address, *arguments, **options
    )


@pytest.mark.parametrize(
    "pairs",
    [
        [("skar", "finetune"), ("cssda", "finetune"), ("auto", "frozen")],
        pytest.param(
            [(m, mode) for m in sorted(METHODS) for mode in ("frozen", "finetune")],
            marks=pytest.mark.slow,
        ),
    ],
)
def test_two_processes_give_the_weights_of_one(cases, tmp_path, cache, pairs):
    runs = cases("two", pairs)
    torchrun(tmp_path / "script.py", json.dumps(runs))
    assert_same_as_one_process(runs, tmp_path)


@pytest.mark.slow
def test_two_machines_that_share_no_cache(cases, tmp_path, monkeypatch):
    runs, port, machines = (
        cases("two", [("cssda", "finetune"), ("auto", "frozen")]),
        free_port(),
        [],
    )
    launch = (
        "--multi_gpu --num_processes 2 --num_machines 2 --main_process_ip 127.0.0.1 "
        f"--main_process_port {port}"
    )
    for rank in range(2):
        monkeypatch.setenv("HF_UDA_CACHE", str(tmp_path / f"cache-{rank}"))
        command = [
            sys.executable,
            "-m",
            "accelerate.commands.launch",
            *launch.split(),
            f"--machine_rank={rank}",
        ]
        machines.append(
            subprocess.Popen([*command, tmp_path / "script.py", json.dumps(runs)], cwd=ROOT)
        )
    try:
        assert [machine.wait(300) for machine in machines] == [0, 0]
    finally:
        for machine in machines:
            machine.terminate()
    assert_same_as_one_process(runs, tmp_path)


@pytest.mark.slow
def test_a_batch_that_does_not_divide_is_refused(cases, tmp_path):
    runs = [cases("odd", [("skar", "finetune")])[0] | {"global_batch_size": 7}]
    assert "does not divide" in torchrun(tmp_path / "script.py", json.dumps(runs), code=1).stderr
