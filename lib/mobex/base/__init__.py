"""Errors, hashing, atomic storage, ids and plain output, which every layer may use."""
