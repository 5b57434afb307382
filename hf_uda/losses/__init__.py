"""Pure functions of tensors: no trainer, no state, no I/O. All compute in float32 or wider."""
