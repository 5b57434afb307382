"""Backbones, heads, the training model, and exports."""
