"""Bayesian additive regression trees (section 5)."""
