"""Batch runs: executing notebooks, storing their results, and rendering the report."""
