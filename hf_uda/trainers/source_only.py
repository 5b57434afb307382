"""No adaptation: the figure that every method has to beat."""

from hf_uda.trainers.base import DomainAdaptationTrainer
from hf_uda.trainers.registry import register_method


@register_method("source_only", summary="cross-entropy on the source; no adaptation", adapts=False)
class SourceOnlyTrainer(DomainAdaptationTrainer):
    """Cross-entropy on the source, with SKAR's head, rates and label smoothing."""
