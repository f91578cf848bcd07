"""Semantic colours. All are mid-tones, so that they are legible on light and dark themes."""

import colorsys
from functools import cache

_SOLVER_PALETTE = (
    *("#3d9be9", "#e69f00", "#1fb28a", "#d36fae", "#e8653a", "#9a86f0"),
    *("#8fb02e", "#2fb7c9", "#c98f6a", "#e5566f", "#6f8fc4", "#b8a62c"),
)
MUTED = "#8a8a8a"
SUCCESS, ERROR, HIGHLIGHT = "#1fb28a", "#e5566f", "#e69f00"


@cache
def get_solver_colour(index: int) -> str:
    """Beyond the palette, hues step by the golden angle, which keeps nearby indices distinct."""
    if index < len(_SOLVER_PALETTE):
        return _SOLVER_PALETTE[index]
    channels = colorsys.hls_to_rgb(index * 0.381966 % 1, (0.45, 0.6)[index // 4 % 2], 0.6)
    return "#" + "".join(f"{round(255 * channel):02x}" for channel in channels)
