"""The base of every configuration model, and the one way to turn plain data into one."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import cache
from typing import Annotated, Any, TypeAliasType, get_args

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)
from pydantic_core import ErrorDetails

from hetric.core.errors import InvalidArgument
from hetric.core.limits import MAX_NAME_CHARS
from hetric.core.spelling import folded, has_decimal_comma, may_be_thousands, shown, suggestion

Name = Annotated[str, Field(min_length=1, max_length=MAX_NAME_CHARS, pattern=r"^[^\x00-\x1f\x7f]+$")]
type FieldPath = tuple[str | int, ...]

# By the type of pydantic's error, or its first word. Any other keeps pydantic's own message.
_WORDING = {
    "missing": "is required",
    "too_short": "has too few entries: the least is {min_length}",
    "too_long": "has too many entries: the limit is {max_length}",
    "greater_than_equal": "should be at least {ge}, got {got}",
    "less_than_equal": "should be at most {le}, got {got}",
    "string_type": "should be text, got {got}",
    "float": "should be a number, got {got}",
    "int": "should be a whole number, got {got}",
    "tuple": "should be a list, got {got}",
    "model": "should be a mapping of keys to values, got {got}",
}


class Unquoted(str):
    """A word of a file. Its field decides whether `007` is a name or a number."""


class AsWritten(BeforeValidator):
    """`Annotated[int, AsWritten(read)]` gives `read` a file's own text, such as `0x4601`, `000001` or `1e3`."""


class _Refusal(ValueError):
    def __init__(self, path: FieldPath, problem: str) -> None:
        self.path, self.problem = path, problem


class Model(BaseModel):
    """Immutable, and refuses unknown keys, NaN and infinity. A field's docstring is its entry in the reference.

    Letter case does not matter in keys or in enumerated values, and a number may have a decimal comma.
    """

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, frozen=True, use_attribute_docstrings=True)

    @model_validator(mode="before")
    @classmethod
    def _fold_keys(cls, data: object) -> object:
        if not isinstance(data, Mapping):
            return data
        given: dict[str, object] = {}
        for key, value in data.items():
            if (name := folded(str(key))) in given:
                raise _Refusal((name,), "the key is given twice")
            if name not in _keys(cls):
                raise _Refusal((name,), f"unknown key; {suggestion(name, _keys(cls))}")
            given[name] = value
        return given

    @field_validator("*", mode="before")
    @classmethod
    def _read_words(cls, value: object, info: ValidationInfo) -> object:
        return _read(value, _allowed(cls, info.field_name), ())


def parse[M: Model](model: type[M], data: object, place: Callable[[FieldPath], str] = lambda path: "") -> M:
    """Validate `data`, or raise InvalidArgument with one line that names the field, and its `place` in a file."""
    try:
        return model.model_validate(data)
    except ValidationError as error:
        refusal = _explain(error, data)
    steps = (
        f"[{step}]" if isinstance(step, int) else f".{step if step.isprintable() and len(step) <= 60 else shown(step)}"
        for step in refusal.path
    )
    parts = (place(refusal.path), "".join(steps).removeprefix("."), refusal.problem)
    raise InvalidArgument(": ".join(filter(None, parts)))


@cache
def _keys(model: type[Model]) -> list[str]:
    return [field.alias or name for name, field in model.model_fields.items()]


@cache
def _allowed(model: type[Model], name: str) -> list[Any]:
    """The plain types, models and enumerated words that a field or its entries may be."""

    def leaves(kind: Any) -> list[Any]:
        parts = [kind.__value__] if isinstance(kind, TypeAliasType) else get_args(kind)
        return [leaf for part in parts for leaf in leaves(part)] or [kind]

    field = model.model_fields.get(name)
    found = [*leaves(field.annotation), *field.metadata] if field else []
    return [str] if any(isinstance(leaf, AsWritten) for leaf in found) else found


def _read(value: object, allowed: list[Any], path: FieldPath) -> object:
    if isinstance(value, list | tuple):
        return [_read(item, allowed, (*path, at)) for at, item in enumerate(value)]
    if not isinstance(value, Mapping):
        return _scalar(value, allowed, path)
    models = [kind for kind in allowed if isinstance(kind, type) and issubclass(kind, Model)]
    if not models:
        return {key: _read(item, allowed, (*path, key)) for key, item in value.items()}
    if len(models) == 1:
        return value
    try:
        return _meant(models, {folded(str(key)): item for key, item in value.items()}, path).model_validate(value)
    except ValidationError as error:
        raise _explain(error, value, path) from None


def _meant(models: list[type[Model]], given: dict[str, object], path: FieldPath) -> type[Model]:
    """The member of a union that `given` means: by a tag such as `kind: poisson`, or else by its keys."""
    for key, value in given.items():
        tags = {word: model for model in models[::-1] for word in _allowed(model, key) if isinstance(word, str)}
        if len(set(tags.values())) == len(models):
            if (word := _scalar(str(value), [*tags], path)) not in tags:
                raise _Refusal((*path, key), f"{shown(value)} is unknown; {suggestion(str(value), sorted(tags))}")
            return tags[str(word)]
    return min(models, key=lambda model: len(given.keys() - _keys(model)))


def _scalar(value: object, allowed: list[Any], path: FieldPath) -> object:
    if isinstance(value, str):
        text, numeric = str(value), any(kind in (int, float) or type(kind) is int for kind in allowed)
        if words := [word for word in allowed if isinstance(word, str) and folded(word) == folded(text)]:
            return words[0]
        if not numeric or (str in allowed and not isinstance(value, Unquoted)):
            return text
        if str not in allowed and may_be_thousands(text) and ("," in text or float not in allowed):
            whole, decimal = text[:-4] + text[-3:], float(text.replace(",", "."))
            raise _Refusal(path, f"{text} is ambiguous: write {whole}, or {decimal:g} if the mark is a decimal one")
        value = _number(text.replace(",", ".") if str not in allowed and has_decimal_comma(text) else text)
    if isinstance(value, bool) and bool not in allowed and (int in allowed or float in allowed):
        raise _Refusal(path, f"should be a number, got {shown(value)}")
    # A Struct carries every number as a double, and past 2**53 one may already have lost digits.
    if isinstance(value, float) and int in allowed and value.is_integer() and abs(value) <= 2**53:
        return int(value)
    return value


def _number(text: str) -> object:
    """As Python reads it. YAML 1.1 would read 1e6 as text, 010 as 8 and `no` as false."""
    for read in (int, float) if any(map(str.isdigit, text)) else ():
        with suppress(ValueError):
            return read(text)
    return {"true": True, "false": False, ".nan": float("nan"), ".inf": float("inf")}.get(text.lower(), text)


def _explain(errors: ValidationError, data: object, under: FieldPath = ()) -> _Refusal:
    """The first failure. Among those of a union's members, the deepest came nearest."""
    found = []
    for error in errors.errors(include_url=False)[:100]:
        path, kind, context = (*under, *_steps(data, error)), error["type"], error.get("ctx", {})
        cause, got = context.get("error"), shown(error["input"])
        if isinstance(cause, _Refusal):
            found.append(_Refusal((*path, *cause.path), cause.problem))
        elif isinstance(cause, ValueError):
            found.append(_Refusal(path, str(cause)))
        elif r"\x00" in context.get("pattern", ""):
            found.append(_Refusal(path, f"should have no control characters, got {got}"))
        elif wording := _WORDING.get(kind) or _WORDING.get(kind.partition("_")[0]):
            found.append(_Refusal(path, wording.format(got=got, **{k: shown(v) for k, v in context.items()})))
        else:
            found.append(_Refusal(path, f"{error['msg'].removeprefix('Input ').removeprefix('String ')}, got {got}"))
    first = found[0].path
    return max((each for each in found if each.path[: len(first)] == first), key=lambda each: len(each.path))


def _steps(data: Any, error: ErrorDetails) -> Iterator[str | int]:
    """The way to the error through `data`. pydantic's own also names the members of unions."""
    for step in error["loc"]:
        entries: dict[Any, Any] = dict(enumerate(data)) if isinstance(data, list | tuple) else {}
        if isinstance(data, Mapping):
            entries = {folded(str(key)): item for key, item in data.items()} | dict(data)
        if step in entries or (error["type"] == "missing" and step is error["loc"][-1]):
            data = entries.get(step)
            yield step
