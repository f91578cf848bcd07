"""Plain and compressed input files."""

import io
from collections.abc import Iterator
from pathlib import Path

from engine.protocol.errors import InputError

COMPRESSED_SUFFIXES = (".gz", ".xz", ".bz2")
MAX_TEXT_BYTES = 2**30
_BLOCK_BYTES, _MAX_BUFFERED_BLOCKS = 2**22, 32


def strip_compression_suffix(path: Path) -> Path:
    return path.with_suffix("") if path.suffix.lower() in COMPRESSED_SUFFIXES else path


def get_suffix(path: Path) -> str:
    """Return the lower-case suffix that precedes any compression suffix."""
    return strip_compression_suffix(path).suffix.lower()


def read_text(path: Path) -> str:
    """Return the text of a plain or compressed file, with every line ending in a line feed."""
    return decode_text(read_content(path))


def decode_text(content: bytes) -> str:
    return io.TextIOWrapper(io.BytesIO(content), encoding="utf-8-sig", errors="replace").read()


def read_content(path: Path) -> bytes:
    """Return the decompressed bytes of a text file."""
    blocks = []
    for count, block in enumerate(read_blocks(path), 1):
        if b"\0" in block:
            raise InputError(f"{path}: not a text file in UTF-8 (it holds zero bytes)")
        # A large file is only measured in this pass, so that refusing it takes little memory.
        blocks.append(block if count <= _MAX_BUFFERED_BLOCKS else b"")
    return b"".join(blocks if len(blocks) <= _MAX_BUFFERED_BLOCKS else read_blocks(path))


def read_blocks(path: Path) -> Iterator[bytes]:
    """Yield the decompressed content of `path`, up to MAX_TEXT_BYTES."""
    from xopen import xopen

    byte_count = 0
    try:
        with xopen(path, "rb", threads=0) as file:
            while (block := file.read(_BLOCK_BYTES)) and (
                byte_count := byte_count + len(block)
            ) <= MAX_TEXT_BYTES:
                yield block
    except MemoryError:
        raise
    except Exception as error:  # Each decompressor has its own error types.
        raise InputError(f"{path}: {getattr(error, 'strerror', None) or error}") from error
    if byte_count > MAX_TEXT_BYTES:
        raise InputError(f"{path}: over the limit of 1 GiB of text")
