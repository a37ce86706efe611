"""Simulated studies, whose true effects are known."""
