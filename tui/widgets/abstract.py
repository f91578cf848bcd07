"""A metaclass for abstract widgets and screens."""

from abc import ABCMeta

from textual.message_pump import _MessagePumpMeta


class AbstractWidgetMeta(_MessagePumpMeta, ABCMeta):
    """Textual's widgets have their own metaclass, so they cannot inherit from `ABC`."""
