"""The base of every configuration model, and the one way to turn plain data into one."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache
from itertools import islice
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, NamedTuple, TypeVar, Union, get_args, get_origin

from pydantic import BaseModel, ConfigDict, Field, ValidationError
from pydantic_core import ErrorDetails

from hetric.core.errors import InvalidArgument
from hetric.core.limits import MAX_NAME_CHARS
from hetric.core.spelling import folded, has_decimal_comma, may_be_thousands, shown, suggestion

Name = Annotated[str, Field(min_length=1, max_length=MAX_NAME_CHARS, pattern=r"^[^\x00-\x1f\x7f]+$")]
FieldPath = tuple[str | int, ...]


class Model(BaseModel):
    """Immutable, and refuses unknown keys, NaN and infinity. A field's docstring is its entry in the reference."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, frozen=True, use_attribute_docstrings=True)


M = TypeVar("M", bound=Model)


class Origin(NamedTuple):
    """Where in a file a field stands, and how its value was written there if that is a single word."""

    place: str
    text: str | None


def parse[M: Model](model: type[M], data: object, locate: Callable[[FieldPath], Origin] | None = None) -> M:
    """Validate `data`, or raise InvalidArgument with one line that names the field.

    Letter case does not matter in keys or in enumerated values, and a number may have a decimal comma.
    """
    reader = _Reader(locate)
    tidy = reader.tidy(data, (model,), ())
    try:
        return model.model_validate(tidy)
    except ValidationError as error:
        raise reader.explain(error.errors(include_url=False), tidy) from None


def _alternatives(annotation: Any) -> Iterator[Any]:
    """The plain types that an annotation allows."""
    if get_origin(annotation) is Annotated:
        yield from _alternatives(get_args(annotation)[0])
    elif get_origin(annotation) in (Union, UnionType):
        for member in get_args(annotation):
            yield from _alternatives(member)
    elif annotation is not Ellipsis:
        yield annotation


@cache
def _fields(model: type[BaseModel]) -> dict[str, tuple[Any, ...]]:
    return {field.alias or name: tuple(_alternatives(field.annotation)) for name, field in model.model_fields.items()}


def _words(types: Sequence[Any]) -> dict[str, str]:
    """The enumerated values among `types`, by their folded spelling."""
    literals = (word for kind in types if get_origin(kind) is Literal for word in get_args(kind))
    return {folded(word): word for word in literals if isinstance(word, str)}


def _members(types: Sequence[Any], *containers: type) -> tuple[Any, ...]:
    """What the entries of the containers among `types` may be."""
    held = (
        get_args(kind)[-1:] if dict in containers else get_args(kind)
        for kind in types
        if get_origin(kind) in containers
    )
    return tuple(kind for arguments in held for argument in arguments for kind in _alternatives(argument))


class _Reader:
    """Walks data beside the types that it should have: once to settle its spelling, and again to explain a refusal."""

    def __init__(self, locate: Callable[[FieldPath], Origin] | None) -> None:
        self._locate = locate
        self._chosen: dict[FieldPath, type[BaseModel]] = {}
        self._passed_over: dict[FieldPath, list[str]] = {}

    def refuse(self, path: FieldPath, problem: str) -> InvalidArgument:
        steps = (
            f"[{step}]"
            if isinstance(step, int)
            else f".{step}"
            if re.fullmatch(r"[\w-]{1,60}", step)
            else f".{shown(step)}"
            for step in path
        )
        parts = (self._locate(path).place if self._locate else "", "".join(steps).removeprefix("."), problem)
        return InvalidArgument(": ".join(part for part in parts if part))

    def tidy(self, value: object, types: Sequence[Any], path: FieldPath) -> object:
        if isinstance(value, Mapping):
            return self._mapping(value, types, path)
        if isinstance(value, list | tuple):
            members = _members(types, tuple, list, Sequence)
            return [self.tidy(item, members, (*path, at)) for at, item in enumerate(value)] if members else value
        if isinstance(value, str | int | float):
            return self._scalar(value, types, path)
        return value

    def _mapping(self, data: Mapping[Any, object], types: Sequence[Any], path: FieldPath) -> dict[Any, object]:
        models = [kind for kind in types if isinstance(kind, type) and issubclass(kind, BaseModel)]
        if not models:
            members = _members(types, dict, Mapping)
            return {key: self.tidy(item, members, (*path, key)) if members else item for key, item in data.items()}
        given: dict[str, object] = {}
        for key, item in data.items():
            name = folded(str(key))
            if name in given:
                raise self.refuse((*path, name), "the key is given twice")
            given[name] = item
        model = self._choose(models, given, path)
        self._chosen[path] = model
        self._passed_over[path] = [other.__name__ for other in models if other is not model]
        return {name: self.tidy(item, _fields(model).get(name, ()), (*path, name)) for name, item in given.items()}

    def _choose(self, models: list[type[BaseModel]], given: dict[str, object], path: FieldPath) -> type[BaseModel]:
        """The member of a union that `given` means: by a tag such as `kind: poisson`, or else by its keys."""
        for key, value in given.items() if len(models) > 1 else ():
            tags = [_words(_fields(model).get(key, ())) for model in models]
            if all(tags):
                for model, words in zip(models, tags, strict=True):
                    if folded(str(value)) in words:
                        return model
                known = [word for words in tags for word in words.values()]
                raise self.refuse((*path, key), f"{shown(value)} is unknown; {suggestion(str(value), known)}")
        return min(models, key=lambda model: len(given.keys() - _fields(model).keys()))

    def _scalar(self, value: str | int | float, types: Sequence[Any], path: FieldPath) -> object:
        numeric = (int in types or float in types) and str not in types
        if isinstance(value, str):
            if numeric and has_decimal_comma(value):
                self._refuse_thousands(value, path)
                return float(value.replace(",", "."))
            words = _words(types)
            return words.get(folded(value), value) if words else value
        if set(types) - {NoneType} == {str}:
            # The name 007 or 1.10 stays as it was written.
            return self._written(path) or value
        if isinstance(value, bool):
            if numeric and bool not in types:
                raise self.refuse(path, f"should be a number, got {shown(value)}")
        elif isinstance(value, float) and int in types:
            if float not in types:
                self._refuse_thousands(self._written(path) or "", path)
            # A Struct carries every number as a double, and past 2**53 one may already have lost digits.
            if value.is_integer() and abs(value) <= 2**53:
                return int(value)
        return value

    def _written(self, path: FieldPath) -> str | None:
        return self._locate(path).text if self._locate else None

    def _refuse_thousands(self, text: str, path: FieldPath) -> None:
        if may_be_thousands(text):
            whole, decimal = text[:-4] + text[-3:], float(text.replace(",", "."))
            raise self.refuse(path, f"{text} is ambiguous: write {whole}, or {decimal:g} if the mark is a decimal one")

    def explain(self, errors: list[ErrorDetails], data: object) -> InvalidArgument:
        placed = ((self._path_in(data, error), error) for error in errors)
        found = list(islice(((path, error) for path, error in placed if path is not None), 100))
        # A misspelt key is the cause of the missing one.
        for path, error in found:
            if error["type"] == "extra_forbidden" and path[:-1] in self._chosen:
                return self.refuse(path, f"unknown key; {suggestion(str(path[-1]), _fields(self._chosen[path[:-1]]))}")
        # Among the failures of a union's members, the deepest came nearest.
        first = found[0][0]
        path, error = max((item for item in found if item[0][: len(first)] == first), key=lambda item: len(item[0]))
        return self.refuse(path, _problem(error))

    def _path_in(self, data: Any, error: ErrorDetails) -> FieldPath | None:
        """The error's place, without the steps that name a union's member. None if that member was not meant."""
        path: FieldPath = ()
        for position, step in enumerate(error["loc"], 1):
            in_list = isinstance(data, list) and isinstance(step, int) and step < len(data)
            if in_list or (isinstance(data, dict) and step in data):
                data, path = data[step], (*path, step)
            elif error["type"] == "missing" and position == len(error["loc"]):
                path = (*path, step)
            elif set(re.findall(r"\w+", str(step))).intersection(self._passed_over.get(path, ())):
                return None
        return path


_EXPECTED = {
    "bool": "true or false",
    "dict": "a mapping of keys to values",
    "float": "a number",
    "int": "a whole number",
    "list": "a list",
    "model": "a mapping of keys to values",
    "tuple": "a list",
}


def _problem(error: ErrorDetails) -> str:
    kind, context, got = error["type"], error.get("ctx", {}), shown(error["input"])
    if kind == "value_error":
        return str(context["error"])
    if kind == "missing":
        return "is required"
    if kind == "too_short":
        return f"has too few entries: the least is {context['min_length']}"
    if kind == "too_long":
        return f"has too many entries: the limit is {context['max_length']}"
    if kind == "string_pattern_mismatch" and r"\x00" in context["pattern"]:
        return f"should have no control characters, got {got}"
    if kind == "string_type":
        return f"should be text, got {got}"
    expected = _EXPECTED.get(kind.partition("_")[0])
    if expected and kind != "int_parsing_size":
        return f"should be {expected}, got {got}"
    message = error["msg"].removeprefix("Input ").removeprefix("String ")
    message = message.replace("greater than or equal to", "at least").replace("less than or equal to", "at most")
    return f"{message}, got {got}"
