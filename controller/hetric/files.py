"""Reads YAML files into configuration models. Every refusal names the file, the line and the field."""

import re
from itertools import pairwise
from os import PathLike
from pathlib import Path
from typing import Any, ClassVar

import yaml
from yaml import MappingNode, Node, ScalarNode, SequenceNode

from hetric.core.errors import InvalidArgument
from hetric.core.schema import FieldPath, Model, Unquoted, parse
from hetric.core.spelling import folded, shown

MAX_FILE_BYTES = 4 * 2**20
MAX_DEPTH = 32
MAX_VALUES = 250_000
"""Counted with aliases expanded."""

_WHOLE = re.compile(r"[-+]?[0-9](_?[0-9]){0,39}")
_LIKELY_FRACTION = re.compile(r"-?0,[1-9][0-9]*|-?[0-9]{2,},[1-9]")


class _Loader(yaml.CSafeLoader):
    """Leaves every unquoted word but null to its field."""

    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {}  # type: ignore[misc]


_Loader.add_implicit_resolver("tag:yaml.org,2002:null", re.compile("(~|null|)$", re.IGNORECASE), None)
_Loader.add_implicit_resolver("tag:yaml.org,2002:merge", re.compile("<<$"), None)
_Loader.add_implicit_resolver("!word", re.compile(""), None)
for _tag in ("!word", *(f"tag:yaml.org,2002:{name}" for name in ("int", "float", "bool", "timestamp"))):
    _Loader.add_constructor(_tag, lambda _, node: Unquoted(node.value))


def load_model[M: Model](path: str | PathLike[str], model: type[M]) -> M:
    """The file's content as `model`. Raises InvalidArgument."""
    return read_document(path).parse(model)


def read_document(path: str | PathLike[str]) -> Document:
    """The file's content before validation, for callers that choose the model by what it holds."""
    return Document(Path(path))


def read_bytes(path: Path, limit_bytes: int) -> bytes:
    """A user's file, or InvalidArgument if it cannot be read or is too large."""
    try:
        with path.open("rb") as file:
            most_bytes = -1 if path.is_file() else limit_bytes + 1  # A pipe has no size to check beforehand.
            content = file.read(most_bytes) if path.stat().st_size <= limit_bytes else None
    except (OSError, ValueError) as error:
        raise InvalidArgument(f"{path}: cannot read it: {getattr(error, 'strerror', error)}") from None
    if content is None or len(content) > limit_bytes:
        raise InvalidArgument(f"{path}: larger than the limit of {limit_bytes // 2**20} MiB")
    return content


class Document:
    """A YAML mapping that remembers where its values stand. The top-level keys of `data` are in lower case."""

    def __init__(self, path: Path, content: bytes | None = None) -> None:
        """With `content`, the path only names it in messages."""
        self.path, self._values = path, 0
        content = read_bytes(path, MAX_FILE_BYTES) if content is None else content
        try:
            self._root = self._compose(content)
            self._check(self._root, 0)
            self._content = _Loader("").construct_document(self._root)
        except yaml.MarkedYAMLError as error:
            raise self._refuse(error.problem_mark, _syntax_problem(error, content)) from None
        except yaml.reader.ReaderError as error:
            line = content.count(b"\n", 0, error.position) + 1
            raise InvalidArgument(f"{path}, line {line}: not UTF-8 text ({error.reason}); save it as UTF-8") from None
        self.data: dict[str, Any] = {folded(str(key)): value for key, value in self._content.items()}

    def parse[M: Model](self, model: type[M]) -> M:
        return parse(model, self._content, self.place)

    def place(self, path: FieldPath) -> str:
        """The line of a field, or of its nearest parent if the file leaves it out."""
        key = node = self._root
        for step in path:
            if isinstance(node, MappingNode):
                key, node = {folded(k.value): (k, v) for k, v in node.value}.get(folded(str(step)), (key, key))
            elif isinstance(node, SequenceNode) and isinstance(step, int) and step < len(node.value):
                key = node = node.value[step]
        return f"{self.path}, line {key.start_mark.line + 1}"

    def _refuse(self, mark: Any, problem: str) -> InvalidArgument:
        return InvalidArgument(f"{self.path}, line {mark.line + 1}: {problem}")

    def _compose(self, content: bytes) -> Node:
        # Composing recurses, so the limits are first checked on the flat stream of events.
        depth = 0
        for count, event in enumerate(yaml.parse(content, _Loader)):
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            self._check_limits(event.start_mark, depth, count // 2)
        roots = [root for root in yaml.compose_all(content, _Loader) if root.value != ""]
        if not roots:
            raise InvalidArgument(f"{self.path}: the file is empty")
        if len(roots) > 1:
            raise self._refuse(roots[1].start_mark, "a second YAML document starts here; give each its own file")
        if not isinstance(roots[0], MappingNode) or roots[0].tag != _Loader.DEFAULT_MAPPING_TAG:
            raise self._refuse(roots[0].start_mark, "expected lines of the form `key: value`")
        return roots[0]

    def _check_limits(self, mark: Any, depth: int, values: int) -> None:
        if depth > MAX_DEPTH:
            raise self._refuse(mark, f"nested deeper than the limit of {MAX_DEPTH} levels")
        if values > MAX_VALUES:
            raise self._refuse(mark, f"more than the limit of {MAX_VALUES} values, with aliases expanded")

    def _check(self, node: Node, depth: int) -> None:
        """Refuse what YAML would take in silence: a repeated key, a decimal comma in brackets, endless aliases."""
        self._values += 1
        self._check_limits(node.start_mark, depth, self._values)
        if isinstance(node, SequenceNode):
            if self.path.suffix.lower() != ".json":
                self._check_list_commas(node)
            for item in node.value:
                self._check(item, depth + 1)
        elif isinstance(node, MappingNode):
            lines: dict[str, int] = {}
            before = node
            for key, item in node.value:
                if _split_number(before, key):
                    raise self._decimal_comma(before, key, "")
                if not isinstance(key, ScalarNode):
                    raise self._refuse(key.start_mark, "a key should be a single word")
                if first := lines.get(key.value):
                    problem = f"the key {shown(key.value)} is repeated; it is also on line {first}"
                    raise self._refuse(key.start_mark, problem)
                lines[key.value], before = key.start_mark.line + 1, item
                self._check(item, depth + 1)

    def _check_list_commas(self, node: SequenceNode) -> None:
        """Refuse `[0,2, 0,4]`, `[12,5]` and `[1,000]`, which YAML splits at every comma, but not `[12,15,18]`."""
        pairs = list(pairwise(node.value))
        split = [pair for pair in pairs if _split_number(*pair)]
        if not split:
            return
        spaced = any(not _touching(*pair) for pair in pairs if pair[0].end_mark.line == pair[1].start_mark.line)
        padded = any(re.match("0[0-9]", after.value) or ";" in after.value for _, after in split)
        in_twos = len(pairs) % 2 and len(split) == len(pairs)
        fractions = in_twos and all(_LIKELY_FRACTION.fullmatch(f"{a.value},{b.value}") for a, b in pairs[::2])
        wrapped = len(split) == (len(pairs) + 1) / 2 > 1 and split == pairs[::2]
        if spaced or padded or fractions or wrapped:
            raise self._decimal_comma(*split[0], ", or put a space after the comma if these are two numbers")

    def _decimal_comma(self, before: Node, after: Node, otherwise: str) -> InvalidArgument:
        whole, fraction = before.value[-20:], re.split(r"\D", after.value)[0][:20]
        problem = f"a comma inside brackets separates entries, so {whole},{fraction} is not one number"
        fix = f"write {whole}.{fraction} for a decimal comma"
        if len(fraction) == 3:
            fix += f" or {whole}{fraction} for thousands"
        return self._refuse(before.start_mark, f"{problem}; {fix}{otherwise}")


def _touching(before: Node, after: Node) -> bool:
    end, start = before.end_mark, after.start_mark
    return bool(end.line == start.line and start.column - end.column == 1)


def _split_number(before: Node, after: Node) -> bool:
    """Whether two nodes are digits with nothing but a comma between them."""
    if not (isinstance(before, ScalarNode) and isinstance(after, ScalarNode)) or before.style or after.style:
        return False
    digits = _WHOLE.fullmatch(before.value) and re.match(r"[0-9]+(?![0-9.])", after.value)
    return bool(digits) and _touching(before, after)


def _syntax_problem(error: yaml.MarkedYAMLError, content: bytes) -> str:
    problem = f"not valid YAML: {error.problem}"
    if (
        error.context
        and error.context_mark
        and error.problem_mark
        and error.context_mark.line != error.problem_mark.line
    ):
        problem += f" {error.context} that starts on line {error.context_mark.line + 1}"
    lines = content.splitlines()
    if error.problem_mark and b"".join(lines[error.problem_mark.line :][:1]).lstrip(b" ").startswith(b"\t"):
        return f"{problem}; indent with spaces, not tabs"
    if "\N{NO-BREAK SPACE}".encode() in content:
        return f"{problem}; the file has no-break spaces, which YAML does not take for spaces"
    first = next((line for line in lines if line.strip() and not line.lstrip().startswith((b"#", b"---"))), b":")
    return problem if b":" in first or b"{" in first else f"{problem}; if the first line is a title, start it with #"
