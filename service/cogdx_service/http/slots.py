"""Moved to `common.slots`."""

from cogdx_service.common.slots import heavy_work

__all__ = ["heavy_work"]
