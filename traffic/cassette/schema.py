"""The shape of each line of a cassette file. docs/reference/cassette.md describes them for users.

Unknown keys are ignored, so a key can be added without a new format version.

This is written for pydantic-core, and not as TypedDicts with a TypeAdapter, for start-up time.
Importing and building this schema takes 52 ms of CPU, and the same schema as a TypeAdapter takes
245 ms (medians of five fresh processes). A cassette is validated before its agent starts, so the
difference would be added to every replay.
"""

from collections.abc import Callable
from dataclasses import fields
from typing import Any

from pydantic_core import SchemaValidator
from pydantic_core import core_schema as core

from .model import Chunk, Headers, Machine, Parent

type Fields = dict[str, Any]
"""A validated object of the file. A field that the model has too is in the model's form."""


def _object(required: dict[str, core.CoreSchema], **optional: core.CoreSchema) -> core.CoreSchema:
    keys = {name: core.typed_dict_field(kind, required=False) for name, kind in optional.items()}
    keys |= {name: core.typed_dict_field(kind) for name, kind in required.items()}
    return core.typed_dict_schema(keys)


def _into(convert: Callable[[Any], object], schema: core.CoreSchema) -> core.CoreSchema:
    return core.no_info_after_validator_function(convert, schema)


def _tuple_of(item: core.CoreSchema) -> core.CoreSchema:
    return _into(tuple, core.list_schema(item))


def _as_pairs(headers: dict[str, str | tuple[str, ...]]) -> Headers:
    pairs: list[tuple[str, str]] = []
    for name, values in headers.items():
        if isinstance(values, str):
            values = (values,)
        pairs += [(name.lower(), value) for value in values]
    return tuple(pairs)


_TEXT, _ANY, _FLAG = core.str_schema(), core.any_schema(), core.bool_schema()
_TEXTS, _TEXT_OR_NULL = _tuple_of(_TEXT), core.nullable_schema(_TEXT)
_COUNT = core.int_schema(ge=0)
_TIME = core.nullable_schema(core.float_schema(ge=0, le=1e10))
_HEADERS = _into(_as_pairs, core.dict_schema(_TEXT, core.union_schema([_TEXT, _TEXTS])))
_CHUNK = _into(lambda pair: Chunk(at=pair[0], size=pair[1]), core.tuple_schema([_TIME, _COUNT]))
_PARENT = _object({"cassette": _TEXT, "step": _COUNT}, sha256=_TEXT_OR_NULL)
_MACHINE = _object({}, **{fact.name: _TEXTS for fact in fields(Machine)})

_CHANGE = _object(
    {"path": core.list_schema(core.union_schema([_TEXT, core.int_schema()]))},
    set=_ANY,
    remove=_FLAG,
    at=_COUNT,
    drop=_COUNT,
    insert=_ANY,
)
_REQUEST = _object(
    {"method": core.str_schema(to_upper=True), "url": _TEXT},
    route=_TEXT_OR_NULL,
    headers=_HEADERS,
    trailers=_HEADERS,
    json=_ANY,
    text=_TEXT,
    base64=_TEXT,
    base=_TEXT,
    changes=core.list_schema(_CHANGE),
)
_RESPONSE = _object(
    {"status": core.int_schema(ge=100, le=999)},
    at=_TIME,
    headers=_HEADERS,
    header_names=_TEXTS,
    trailers=_HEADERS,
    json=_ANY,
    text=_TEXT,
    base64=_TEXT,
    chunks=_tuple_of(_CHUNK),
)
_LINES = {
    "header": _object(
        {"type": _TEXT},
        partial=_FLAG,
        key_order=core.with_default_schema(_FLAG, default=False),
        cleaned=_FLAG,
        patterns=_COUNT,
        recorded_at=core.nullable_schema(core.datetime_schema(tz_constraint="aware")),
        command=_TEXTS,
        cwd=_TEXT_OR_NULL,
        workspace=_TEXT_OR_NULL,
        unset=_TEXTS,
        replica=_TEXT_OR_NULL,
        via=core.literal_schema(["both", "proxy", "base-url"]),
        routes=core.dict_schema(_TEXT, _TEXT),
        source=_TEXT_OR_NULL,
        parent=core.nullable_schema(_into(lambda stored: Parent(**stored), _PARENT)),
        machine=_into(lambda stored: Machine(**stored), _MACHINE),
        hash_seed=core.str_schema(pattern=r"^[0-9]{1,10}$"),
    ),
    "exchange": _object(
        {"type": _TEXT, "id": core.str_schema(pattern=r"^[!-~]+$"), "request": _REQUEST},
        response=core.nullable_schema(_RESPONSE),
        start=_TIME,
        end=_TIME,
        ending=core.literal_schema(["complete", "failed", "open"]),
        error=_TEXT_OR_NULL,
        agent=_TEXT_OR_NULL,
        parent=_TEXT_OR_NULL,
        stale=_FLAG,
        stubbed=_FLAG,
        from_child=_FLAG,
        inbound=_FLAG,
        conversation=_TEXT_OR_NULL,
    ),
    "event": _object(
        {"type": _TEXT, "kind": _TEXT}, at=_TIME, name=_TEXT_OR_NULL, agent=_TEXT_OR_NULL, data=_ANY
    ),
    "end": _object(
        {"type": _TEXT},
        exit_code=core.nullable_schema(core.int_schema()),
        duration=_TIME,
        credentials=_TEXTS,
        lookups=core.dict_schema(_TEXT, _TEXTS),
        unreachable=_TEXTS,
        local_ports=_tuple_of(_COUNT),
        judged=core.literal_schema(["passed", "failed", "unknown"]),
        sha256=_TEXT,
    ),
}

LINE = SchemaValidator(core.tagged_union_schema({**_LINES}, "type"))
