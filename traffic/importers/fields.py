"""The kinds of field that the foreign formats share, for their pydantic models."""

from typing import Annotated, Any, cast

from pydantic import (
    AliasChoices,
    AliasPath,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainValidator,
)

from ..cassette.model import Headers

STATUS_PLACES = AliasChoices(
    AliasPath("status", "code"), AliasPath("status", "status_code"), "status_code", "status"
)
"""Where the VCR tools and their ports keep a response's status."""


class ForeignModel(BaseModel):
    """The base of every model of a foreign file."""

    model_config = ConfigDict(frozen=True, defer_build=True)


def _text(value: Any) -> str:
    if isinstance(value, bytes):
        return value.decode("latin-1")
    if isinstance(value, str):
        return value
    if isinstance(value, int | float):
        return str(value).lower()
    raise ValueError("should be text")


def _content(value: Any) -> bytes:
    if value is None or isinstance(value, bytes):
        return value or b""
    return _text(value).encode(errors="surrogatepass")


def _headers(value: Any) -> Headers:
    """Read a mapping of names to one value or several, or a list of pairs."""
    items: Any = cast(Any, value).items() if isinstance(value, dict) else value or ()
    if isinstance(items, str | bytes | int | float):
        raise ValueError("should be a mapping or a list")
    pairs: list[tuple[str, str]] = []
    for item in items:
        match item:
            case {"name": name, "value": values}:
                pass
            case [name, values]:
                pass
            case _:
                raise ValueError("each should have a name and a value")
        several = cast(list[Any], values) if isinstance(values, list) else [values]
        pairs += [(_text(name).lower(), _text(one)) for one in several if one is not None]
    return tuple(pairs)


def _empty_if_null(value: Any) -> Any:
    return value or []


type Text = Annotated[str, PlainValidator(_text)]
type Content = Annotated[bytes, PlainValidator(_content)]
type AnyHeaders = Annotated[Headers, PlainValidator(_headers)]
type Status = Annotated[int, Field(ge=100, le=999)]
type Seconds = Annotated[float, Field(ge=0, le=1e10)]
type Many[T] = Annotated[list[T], BeforeValidator(_empty_if_null)]


class Interaction[Asked, Answer](ForeignModel):
    request: Asked
    response: Answer


class VcrFile[Asked, Answer](ForeignModel):
    """The outline that VCR.py and go-vcr share."""

    interactions: Many[Interaction[Asked, Answer]]
