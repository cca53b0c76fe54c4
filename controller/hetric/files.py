"""Reads YAML files into configuration models. Every refusal names the file, the line and the field."""

import re
from itertools import pairwise
from os import PathLike
from pathlib import Path
from typing import Any

import yaml
from yaml import MappingNode, Node, ScalarNode, SequenceNode

from hetric.core.errors import InvalidArgument
from hetric.core.schema import FieldPath, M, Origin, parse
from hetric.core.spelling import folded, shown

MAX_FILE_BYTES = 4 * 2**20
MAX_DEPTH = 32
MAX_VALUES = 250_000
"""Counted with aliases expanded."""

# The base loader leaves every scalar as text. YAML 1.1's own typing reads 1e6 as text, 010 as 8 and `no` as false.
_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_TAGS = {f"tag:yaml.org,2002:{name}" for name in ("str", "int", "float", "bool", "null", "seq", "map")}
_WORDS = {"": None, "~": None, "null": None, "true": True, "false": False}
_WORDS_AS_FLOATS = {".inf": "inf", "+.inf": "inf", "-.inf": "-inf", ".nan": "nan"}
_WHOLE = re.compile(r"[-+]?[0-9](_?[0-9]){0,39}")
_DECIMAL = re.compile(r"[-+]?([0-9]+(_[0-9]+)*(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?")
_LIKELY_FRACTION = re.compile(r"-?0,[1-9][0-9]*|-?[0-9]{2,},[1-9]")


def load_model(path: str | PathLike[str], model: type[M]) -> M:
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

    def __init__(self, path: Path) -> None:
        self.path = path
        self._values = 0
        self._entries: dict[int, dict[str, tuple[Node, Node]]] = {}
        self._root = self._compose(read_bytes(path, MAX_FILE_BYTES))
        self._content: dict[str, Any] = self._value(self._root, 0)
        self.data = {folded(key): value for key, value in self._content.items()}

    def parse(self, model: type[M]) -> M:
        return parse(model, self._content, self.locate)

    def locate(self, path: FieldPath) -> Origin:
        """The line of a field, or of its nearest parent if the file leaves it out."""
        key: Node = self._root
        node: Node = self._root
        for step in path:
            if isinstance(node, SequenceNode) and isinstance(step, int) and step < len(node.value):
                key = node = node.value[step]
            elif isinstance(node, MappingNode) and (entry := self._entry(node, str(step))):
                key, node = entry
            else:
                return Origin(self._place(key.start_mark), None)
        return Origin(self._place(key.start_mark), node.value if isinstance(node, ScalarNode) else None)

    def _entry(self, node: MappingNode, name: str) -> tuple[Node, Node] | None:
        entries = self._entries[id(node)]
        return entries.get(name) or next((entry for key, entry in entries.items() if folded(key) == name), None)

    def _place(self, mark: Any) -> str:
        return f"{self.path}, line {mark.line + 1}"

    def _refuse(self, mark: Any, problem: str) -> InvalidArgument:
        return InvalidArgument(f"{self._place(mark)}: {problem}")

    def _compose(self, content: bytes) -> MappingNode:
        try:
            # Composing recurses, so the limits are first checked on the flat stream of events.
            depth = 0
            for count, event in enumerate(yaml.parse(content, _LOADER)):
                depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
                self._check_limits(event.start_mark, depth, count // 2)
            roots = [root for root in yaml.compose_all(content, _LOADER) if root.value != ""]
        except yaml.MarkedYAMLError as error:
            raise self._refuse(error.problem_mark, _syntax_problem(error, content)) from None
        except yaml.reader.ReaderError as error:
            line = content.count(b"\n", 0, error.position) + 1
            raise InvalidArgument(
                f"{self.path}, line {line}: not UTF-8 text ({error.reason}); save it as UTF-8"
            ) from None
        if not roots:
            raise InvalidArgument(f"{self.path}: the file is empty")
        if len(roots) > 1:
            raise self._refuse(roots[1].start_mark, "a second YAML document starts here; give each its own file")
        if not isinstance(roots[0], MappingNode):
            raise self._refuse(roots[0].start_mark, "expected lines of the form `key: value`")
        return roots[0]

    def _check_limits(self, mark: Any, depth: int, values: int) -> None:
        if depth > MAX_DEPTH:
            raise self._refuse(mark, f"nested deeper than the limit of {MAX_DEPTH} levels")
        if values > MAX_VALUES:
            raise self._refuse(mark, f"more than the limit of {MAX_VALUES} values, with aliases expanded")

    def _value(self, node: Node, depth: int) -> Any:
        self._values += 1
        self._check_limits(node.start_mark, depth, self._values)
        if node.tag not in _TAGS:
            raise self._refuse(node.start_mark, f"the tag {shown(node.tag)} is not supported")
        if isinstance(node, MappingNode):
            return {key: self._value(item, depth + 1) for key, (_, item) in self._merged(node, depth).items()}
        if isinstance(node, SequenceNode):
            if self.path.suffix.lower() != ".json":
                self._check_list_commas(node)
            return [self._value(item, depth + 1) for item in node.value]
        assert isinstance(node, ScalarNode)
        return node.value if node.style else _plain_scalar(node.value)

    def _merged(self, node: Node, depth: int) -> dict[str, tuple[Node, Node]]:
        """A mapping's entries by key, with those that `<<` brings in."""
        if not isinstance(node, MappingNode):
            raise self._refuse(node.start_mark, "`<<` takes a mapping or a list of mappings")
        self._check_limits(node.start_mark, depth, self._values)
        if id(node) in self._entries:
            return self._entries[id(node)]
        for (_, before), (key, _) in pairwise(node.value):
            if _split_number(before, key):
                raise self._decimal_comma(before, key, "")
        entries: dict[str, tuple[Node, Node]] = {}
        for key, item in node.value:
            if not isinstance(key, ScalarNode):
                raise self._refuse(key.start_mark, "a key should be a single word")
            if key.value in entries:
                first = entries[key.value][0].start_mark.line + 1
                raise self._refuse(
                    key.start_mark, f"the key {shown(key.value)} is repeated; it is also on line {first}"
                )
            entries[key.value] = (key, item)
        if "<<" in entries:
            _, merge = entries.pop("<<")
            for source in merge.value if isinstance(merge, SequenceNode) else [merge]:
                for name, entry in self._merged(source, depth + 1).items():
                    self._values += 1
                    entries.setdefault(name, entry)
        self._entries[id(node)] = entries
        return entries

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


def _plain_scalar(text: str) -> object:
    word = text.lower()
    if word in _WORDS:
        return _WORDS[word]
    if _WHOLE.fullmatch(text):
        return int(text)
    if word in _WORDS_AS_FLOATS or _DECIMAL.fullmatch(text):
        return float(_WORDS_AS_FLOATS.get(word, text))
    return text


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
