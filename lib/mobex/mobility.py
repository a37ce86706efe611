"""Time at home and exposure away, from flows (section 2.2)."""

from mobex.core.mobility import Network

__all__ = ["Network"]
