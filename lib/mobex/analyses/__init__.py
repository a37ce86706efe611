"""Numerical steps that are too long for a cell. Frames come out, and no text."""
