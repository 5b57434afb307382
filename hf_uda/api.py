"""The public names. `hf_uda.<name>` imports this module on first use."""

from hf_uda.benchmark import run_benchmark
from hf_uda.cli.benchmark import run_drawing, run_recipe
from hf_uda.data.batches import Batch, View
from hf_uda.data.loading import load_task
from hf_uda.data.task import AdaptationTask
from hf_uda.errors import HfUdaError, InputError, TrainingError
from hf_uda.evaluation.evaluator import ConfidenceEvaluator
from hf_uda.evaluation.metrics import metric_path
from hf_uda.evaluation.published import Published
from hf_uda.evaluation.scores import (
    mutual_information,
    neighbour_agreement,
    nuclear_norm,
    source_accuracy,
)
from hf_uda.evaluation.scoring import compute_metrics
from hf_uda.hub.upload import push
from hf_uda.job import adapt
from hf_uda.losses.vmf import VMFClasses, fit_vmf, vmf_contrastive_loss
from hf_uda.prediction import evaluate, predict
from hf_uda.recipe import Recipe
from hf_uda.trainers.auto import AutoConfig, AutoTrainer
from hf_uda.trainers.base import DomainAdaptationTrainer
from hf_uda.trainers.cdan import CDANConfig, CDANTrainer
from hf_uda.trainers.config import DomainAdaptationConfig
from hf_uda.trainers.coral import CORALConfig, CORALTrainer
from hf_uda.trainers.cssda import CSSDAConfig, CSSDATrainer
from hf_uda.trainers.dan import DANConfig, DANTrainer
from hf_uda.trainers.dann import DANNConfig, DANNTrainer
from hf_uda.trainers.mcc import MCCConfig, MCCTrainer
from hf_uda.trainers.mcd import MCDConfig, MCDTrainer
from hf_uda.trainers.mdd import MDDConfig, MDDTrainer
from hf_uda.trainers.registry import METHODS, register_method
from hf_uda.trainers.shot import SHOTConfig, SHOTTrainer
from hf_uda.trainers.skar import SKARConfig, SKARTrainer

__all__ = [
    "METHODS",
    "AdaptationTask",
    "AutoConfig",
    "AutoTrainer",
    "Batch",
    "CDANConfig",
    "CDANTrainer",
    "CORALConfig",
    "CORALTrainer",
    "CSSDAConfig",
    "CSSDATrainer",
    "ConfidenceEvaluator",
    "DANConfig",
    "DANNConfig",
    "DANNTrainer",
    "DANTrainer",
    "DomainAdaptationConfig",
    "DomainAdaptationTrainer",
    "HfUdaError",
    "InputError",
    "MCCConfig",
    "MCCTrainer",
    "MCDConfig",
    "MCDTrainer",
    "MDDConfig",
    "MDDTrainer",
    "Published",
    "Recipe",
    "SHOTConfig",
    "SHOTTrainer",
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
    "run_drawing",
    "run_recipe",
    "source_accuracy",
    "vmf_contrastive_loss",
]
