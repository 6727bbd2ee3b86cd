"""Replaced by `completion.registry`."""

from cogdx_service.completion.registry import all_kinds

__all__ = ["all_kinds"]
