"""The lines of JSON between a run's server and its clients. These are never stored."""

from msgspec import Raw, Struct


class Detach(Struct, frozen=True, tag="Detach"):
    """From the client that started the run: continue after this connection closes."""


class Snapshot(Struct, frozen=True, tag="Snapshot"):
    """The first message to an attached client, and the next one after it has fallen too far behind."""

    session_name: str | None
    event_count: int
    state_version: int
    state: bytes
    """After `event_count` events, encoded as a keyframe."""


class EventBatch(Struct, frozen=True, tag="EventBatch"):
    records: list[tuple[float, Raw]]
    session: str | None


class Refusal(Struct, frozen=True, tag="Refusal"):
    """To the sender of an invalid command."""

    reason: str


ServerMessage = Snapshot | EventBatch | Refusal
