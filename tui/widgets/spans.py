"""Lines of styled text."""

from rich.text import Text

Span = tuple[str, str]
"""Text and its style. The text is never parsed as markup."""


def join_spans(spans: list[Span]) -> Text:
    return Text.assemble(*spans, no_wrap=True, overflow="ellipsis")


def fit_text(text: str, width: int) -> str:
    """Pad or truncate `text` to `width` terminal cells."""
    fitted = Text(text)
    fitted.truncate(max(width, 1), overflow="ellipsis", pad=True)
    return fitted.plain
