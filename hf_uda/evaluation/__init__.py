"""Metrics, label-free scores and the report. All read plain results, never a trainer."""
