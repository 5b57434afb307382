"""Several processes on the CPU, over gloo."""

import json
import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file

import hf_uda
from hf_uda import METHODS
from tests.support import ROOT, as_flags, read_csv, run_python, write_folders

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
        [("skar", "finetune"), ("cssda", "finetune"), ("mdd", "finetune"), ("auto", "frozen")],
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


@pytest.mark.gpu
@pytest.mark.skipif(torch.cuda.device_count() < 2, reason="needs two GPUs")
def test_two_gpus_give_the_weights_of_one(cases, tmp_path):
    runs = cases("two", [(method, "finetune") for method in sorted(METHODS)])
    runs = [flags | {"use_cpu": False, "tf32": False} for flags in runs]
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
        "--config_file recipes/accelerate/several_machines.yaml --main_process_ip 127.0.0.1 "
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


def start_rank(rank, port, *arguments):
    """A worker with no launcher above it that could clean up after a failure."""
    place = {
        "RANK": rank,
        "LOCAL_RANK": rank,
        "WORLD_SIZE": 2,
        "LOCAL_WORLD_SIZE": 2,
        "MASTER_ADDR": "127.0.0.1",
        "MASTER_PORT": port,
    }
    environment = (
        os.environ | {name: str(value) for name, value in place.items()} | {"OMP_NUM_THREADS": "1"}
    )
    return subprocess.Popen([sys.executable, *arguments], env=environment, cwd=ROOT)


def test_one_rank_stops_the_other_and_the_run_resumes(cases, tmp_path):
    """SIGTERM to one rank makes both save and stop. After SIGKILL, the other does not hang."""
    (flags,) = cases("two", [("cssda", "finetune")])
    flags |= {"no_baseline": True, "resume_from_checkpoint": True}
    script = """
import json, os, signal, sys
import hf_uda, transformers

class Signals(transformers.TrainerCallback):
    def on_step_end(self, args, state, control, **_):
        number = {4: signal.SIGTERM, 9: signal.SIGKILL}.get(state.global_step)
        if number and args.process_index == 1:
            os.kill(os.getpid(), number)

for _ in range(2):
    try:
        hf_uda.adapt(callbacks=[Signals()], **json.loads(sys.argv[1]))
    except hf_uda.HfUdaError as error:
        assert "step 4" in str(error)
"""
    port = free_port()
    ranks = [start_rank(rank, port, "-c", script, json.dumps(flags)) for rank in range(2)]
    try:
        survivor, victim = (rank.wait(240) for rank in ranks)
    finally:
        for rank in ranks:
            rank.kill()
    assert victim == -signal.SIGKILL and survivor != 0
    assert [path.name for path in Path(flags["output_dir"]).iterdir()] == ["checkpoint-4"]
    hf_uda.adapt(**flags)
    hf_uda.adapt(**flags | {"output_dir": tmp_path / "alone"})
    weights = [
        load_file(Path(folder) / "model.safetensors")
        for folder in (flags["output_dir"], tmp_path / "alone")
    ]
    torch.testing.assert_close(*weights, atol=1e-5, rtol=0)


@pytest.mark.slow
def test_two_runs_build_one_cache_at_once(cases, tmp_path, cache):
    runs = [cases(name, [("skar", "frozen")]) for name in ("a", "b")]
    started = [
        subprocess.Popen([sys.executable, tmp_path / "script.py", json.dumps(run)]) for run in runs
    ]
    assert [process.wait(240) for process in started] == [0, 0]
    first, second = (
        (tmp_path / name / "skar-frozen/model.safetensors").read_bytes() for name in "ab"
    )
    assert first == second


@pytest.mark.slow
def test_a_recipe_under_the_shipped_accelerate_config(quick, tmp_path):
    for shift, domain in enumerate(("amazon", "webcam")):
        write_folders(tmp_path / "data" / domain, 4, shift)
    launch = [
        "--config_file",
        "recipes/accelerate/one_machine.yaml",
        "--main_process_port",
        free_port(),
    ]
    flags = as_flags(
        data_dir=tmp_path / "data",
        tasks="amazon:webcam",
        output_dir=tmp_path / "out",
        use_cpu=True,
        **quick,
    )
    printed = run_python(
        "-m", "accelerate.commands.launch", *launch, "recipes/skar_office31.py", *flags
    ).stdout
    assert printed.count("SKAR (published)") == 1
    assert (
        json.loads((tmp_path / "out/amazon-webcam/results.json").read_text())["hardware"][
            "processes"
        ]
        == 2
    )
