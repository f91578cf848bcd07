"""The stored names are explicit, and change only together with the format version."""

import ast
import inspect
from pathlib import Path

import msgspec
import msgspec.inspect

from engine.protocol.codec import EVENT_TYPES
from engine.storage.migrations import FORMAT_VERSION


def find_stored_structs():
    structs, pending = {}, list(msgspec.inspect.multi_type_info(EVENT_TYPES))
    while pending:
        info = pending.pop()
        if isinstance(info, msgspec.inspect.StructType):
            if info.cls not in structs:
                structs[info.cls] = info
                pending += [field.type for field in info.fields]
        else:
            pending += getattr(info, "types", ())
            pending += [getattr(info, name) for name in ("item_type", "value_type") if hasattr(info, name)]
    return list(structs.values())


def test_every_tag_and_field_has_an_explicit_stored_name():
    for struct in find_stored_structs():
        definition = ast.parse(inspect.getsource(struct.cls)).body[0]
        assert struct.tag is None or "tag" in [keyword.arg for keyword in definition.keywords], struct.cls
        for statement in definition.body:
            if isinstance(statement, ast.AnnAssign):
                assert "name" in [keyword.arg for keyword in statement.value.keywords], struct.cls


def test_stored_names_match_the_format_version():
    """A new field with a default extends the file. Any other difference needs a migration and a new file."""
    lines = {
        f"{struct.tag or ('array' if struct.array_like else 'object')}: "
        + " ".join(field.encode_name + "?" * (not field.required) for field in struct.fields)
        for struct in find_stored_structs()
    }
    expected = Path(__file__).with_name(f"format_{FORMAT_VERSION}.txt").read_text().splitlines()
    assert sorted(line.strip() for line in lines) == expected
