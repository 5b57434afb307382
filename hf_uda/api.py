"""The public names. `hf_uda.<name>` imports this module on first use."""

from hf_uda.benchmark import Recipe, run_benchmark
from hf_uda.cli.benchmark import run_recipe
from hf_uda.data.batches import Batch, View
from hf_uda.data.loading import load_task
from hf_uda.data.task import AdaptationTask
from hf_uda.errors import HfUdaError, InputError, TrainingError
from hf_uda.evaluation.evaluator import ConfidenceEvaluator
from hf_uda.evaluation.metrics import metric_path
from hf_uda.evaluation.scores import (
    mutual_information,
    neighbour_agreement,
    nuclear_norm,
    source_accuracy,
)
from hf_uda.evaluation.scoring import compute_metrics
from hf_uda.evaluation.table import Published
from hf_uda.hub.upload import push
from hf_uda.job import adapt
from hf_uda.losses.vmf import VMFClasses, fit_vmf, vmf_contrastive_loss
from hf_uda.prediction import evaluate, predict
from hf_uda.trainers.auto import AutoConfig, AutoTrainer
from hf_uda.trainers.base import DomainAdaptationTrainer
from hf_uda.trainers.config import DomainAdaptationConfig
from hf_uda.trainers.cssda import CSSDAConfig, CSSDATrainer
from hf_uda.trainers.registry import METHODS, register_method
from hf_uda.trainers.skar import SKARConfig, SKARTrainer

__all__ = [
    "METHODS",
    "AdaptationTask",
    "AutoConfig",
    "AutoTrainer",
    "Batch",
    "CSSDAConfig",
    "CSSDATrainer",
    "ConfidenceEvaluator",
    "DomainAdaptationConfig",
    "DomainAdaptationTrainer",
    "HfUdaError",
    "InputError",
    "Published",
    "Recipe",
    "SKARConfig",
    "SKARTrainer",
    "TrainingError",
    "VMFClasses",
    "View",
    "adapt",
    "compute_metrics",
    "evaluate",
    "fit_vmf",
    "load_task",
    "metric_path",
    "mutual_information",
    "neighbour_agreement",
    "nuclear_norm",
    "predict",
    "push",
    "register_method",
    "run_benchmark",
    "run_recipe",
    "source_accuracy",
    "vmf_contrastive_loss",
]
