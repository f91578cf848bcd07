"""Events and commands as JSON."""

import operator
from collections.abc import Callable
from functools import reduce

import msgspec

from engine.protocol.commands import Command, UserCommand
from engine.protocol.events import Event, batch, bench, cluster, search  # noqa: F401 (each defines events)
from engine.protocol.host_commands import HostCommand

EVENT_TYPES = Event.__subclasses__()
decode_event: Callable[[bytes | str], Event] = msgspec.json.Decoder(reduce(operator.or_, EVENT_TYPES)).decode
decode_command: Callable[[bytes], Command] = msgspec.json.Decoder(UserCommand | HostCommand).decode


def get_tag(event_type: type[Event]) -> str:
    """Return the name under which sessions store events of this type."""
    return str(event_type.__struct_config__.tag)
