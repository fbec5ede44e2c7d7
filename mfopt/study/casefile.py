"""Read and write settings as YAML, with errors that name the file, the line, the key and the cause."""

import io
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError
from ruamel.yaml import YAML, events
from ruamel.yaml.comments import CommentedMap, CommentedSeq
from ruamel.yaml.constructor import DuplicateKeyError
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from mfopt.errors import MfoptError
from mfopt.files import read_at_most, write_text
from mfopt.study.decimal_commas import find_split_number
from mfopt.study.hints import nearest
from mfopt.text import decode, parse_candidates, split_number

MOST_BYTES, MOST_VALUES, MOST_DEPTH, MOST_ALIASES = 2_000_000, 50_000, 20, 100

Model = TypeVar("Model", bound=BaseModel)
Key = tuple[Any, ...]


class Misplaced(ValueError):
    """A fault that a check of a whole block finds at `key` inside it."""

    def __init__(self, key: Key, cause: str) -> None:
        super().__init__(cause)
        self.key = key


def _refuse_excess(text: str, source: str) -> list[Any]:
    """The parser's events. Aliases can expand a file without bound, so size is counted as if they were written out."""
    size, opened, anchored, aliases, seen = 0, [], {}, 0, []
    for event in YAML().parse(text):
        seen.append(event)
        if isinstance(event, events.CollectionStartEvent):
            opened.append((event.anchor, size))
        elif isinstance(event, events.CollectionEndEvent):
            anchor, start = opened.pop()
            anchored[anchor] = size - start
        elif isinstance(event, events.AliasEvent):
            aliases += 1
            size += MOST_VALUES if event.anchor in dict(opened) else anchored.get(event.anchor, 0)
        size += 1
        if len(opened) > MOST_DEPTH or aliases > MOST_ALIASES or size > MOST_VALUES:
            raise MfoptError(
                f"{source}:{event.start_mark.line + 1}: too large: the limits are {MOST_DEPTH} levels of nesting, "
                f"{MOST_ALIASES} aliases and {MOST_VALUES:,} values"
            )
    return seen


def _parse(text: str, source: str, key: str = "") -> Any:
    """Parse `text`, which is a whole file or the value of `key`."""
    try:
        if split := find_split_number(_refuse_excess(text, source), key):
            line, number = split
            raise MfoptError(
                f"{source}:{line}: {number} has a comma between digits; write a decimal point and no thousands "
                "separator, or a space after a comma that separates two numbers"
            )
        return YAML().load(text)
    except MarkedYAMLError as error:
        cause = str(error.problem)
        if isinstance(error, DuplicateKeyError):
            cause = cause.split(" with value")[0].removeprefix("found ")
        elif "'\\t'" in cause:
            cause = "a tab; YAML indents with spaces"
        raise MfoptError(f"{source}:{error.problem_mark.line + 1}: {cause}") from None
    except (YAMLError, ValueError) as error:
        raise MfoptError(f"{source}: not YAML: {str(error).splitlines()[0]}") from None


def _read(path: Path) -> str:
    if (text := decode(read_at_most(path, MOST_BYTES, "case"))) is None:
        raise MfoptError(f"{path}: not a text file in UTF-8, UTF-16 with a byte order mark, or a Windows code page")
    return text


def _plain(node: Any) -> Any:
    """A copy in built-in containers, in which aliased blocks are separate."""
    if isinstance(node, dict):
        return {key: _plain(value) for key, value in node.items()}
    return [_plain(item) for item in node] if isinstance(node, list) else node


def _override(document: dict[str, Any], override: str) -> Key:
    """Apply `dotted.key=value`; null removes the key. Returns the key."""
    dotted, equals, text = override.partition("=")
    if not equals or not dotted:
        raise MfoptError(f"--set {override}: write it as dotted.key=value")
    key: list[Any] = dotted.strip().split(".")
    value, node = _plain(_parse(text, f"--set {dotted}", key[-1])), document
    for depth, part in enumerate(key):
        if isinstance(node, list) and part.isdecimal() and int(part) < len(node):
            part = key[depth] = int(part)
        elif not isinstance(node, dict):
            raise MfoptError(f"--set {dotted}: {'.'.join(map(str, key[:depth]))} has no entry '{part}'")
        if depth < len(key) - 1:
            node = node.setdefault(part, {}) if isinstance(node, dict) else node[part]
        elif value is None and isinstance(node, dict) and part in node:
            del node[part]
        else:
            node[part] = value
    return tuple(key)


def _line(node: Any, key: Sequence[Any]) -> int:
    """The line of the deepest part of `key` that the file has."""
    line = 0
    for part in key:
        if isinstance(node, CommentedMap) and part in node:
            line = node.lc.data.get(part, [line])[0] if node.lc.data else line
        elif isinstance(node, CommentedSeq) and part in range(len(node)):
            line = node.lc.item(part)[0]
        else:
            break
        node = node[part]
    return line + 1


def place_of(path: Path, key: Key) -> str:
    """`file:line` of a key in a file that `read_settings` has read."""
    return f"{path}:{_line(_parse(_read(path), str(path)), key)}"


def _field_names(annotation: Any, key: Sequence[Any]) -> list[str]:
    """The keys that the schema allows in the block at `key`."""
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        fields = annotation.model_fields
        if not key:
            return list(fields)
        return _field_names(fields[key[0]].annotation, key[1:]) if key[0] in fields else []
    inner = key[1:] if getattr(annotation, "__origin__", None) is dict else key
    return [name for argument in get_args(annotation) for name in _field_names(argument, inner)]


def _suggest_number_format(value: Any) -> str:
    """Return advice for a `value` that is or contains a number with a comma, grouped digits or a unit, else ""."""
    items = list(value.values()) if isinstance(value, dict) else value if isinstance(value, list) else [value]
    for text in (item for item in items if isinstance(item, str)):
        number, unit = split_number(text) or ("", "")
        if parse_candidates(number) and not re.fullmatch(r"[-+]?\d*\.?\d*([eE][-+]?\d+)?", number):
            return f"; write {number} with a decimal point and no thousands separator"
        if number and unit and unit != "%":
            return f"; write {text[:30]} as a bare number, in SI units, degrees or rpm"
    return ""


def _explain(error: ValidationError, model: type[BaseModel]) -> tuple[Key, str]:
    """The key and the cause of one fault. A mistyped key comes first, as it is why the right one is missing."""
    fault = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
    key, raised = tuple(part for part in fault["loc"] if part != "[key]"), fault.get("ctx", {}).get("error")
    if fault["type"] == "extra_forbidden":
        return key, f"unknown key; {nearest(str(key[-1]), _field_names(model, key[:-1]))}"
    if fault["type"] == "missing":
        return key, "missing"
    if raised is not None:
        advice = _suggest_number_format(fault["input"]) if str(raised).startswith("give a number") else ""
        return key + getattr(raised, "key", ()), f"{raised}{advice}"
    if fault["type"] in ("too_short", "too_long"):
        return key, fault["msg"].partition(" ")[2].replace(" after validation", "")
    cause = "should be a block of keys" if fault["type"] in ("model_type", "dict_type") else fault["msg"]
    cause = cause.removeprefix("Input ").replace("Tuple", "list").replace("tuple", "list")
    advice = _suggest_number_format(fault["input"]) if fault["type"] in ("float_parsing", "int_parsing") else ""
    return key, f"{cause}, not {'empty' if fault['input'] is None else repr(fault['input'])[:60]}{advice}"


def read_settings(model: type[Model], path: Path, overrides: Iterable[str] = (), **context: Any) -> Model:
    """Read a YAML file, apply `dotted.key=value` overrides, and check it against `model`, with `context`."""
    text = _read(path)
    document = _parse(text, str(path))
    if not isinstance(document, dict):
        raise MfoptError(f"{path}:1: should be a block of keys; for a case, `mfopt init quickstart` writes an example")
    values = _plain(document)
    overridden = [_override(values, override) for override in overrides]
    try:
        return model.model_validate(values, context={"folder": path.absolute().parent} | context)
    except ValidationError as error:
        key, cause = _explain(error, model)
    from_flag = any(key[: len(each)] == each[: len(key)] for each in overridden)
    place = f"{path} with --set" if from_flag else f"{path}:{_line(document, key)}"
    raise MfoptError(f"{place}: {'.'.join(map(str, key))}: {cause}")


def dump_settings(settings: BaseModel, copies: dict[str, Any]) -> dict[str, Any]:
    """The keys that were given. Files that they name are put in `copies`, by their new place beside the case."""
    return settings.model_dump(mode="json", exclude_unset=True, context={"copies": copies})


def write_yaml(values: dict[str, Any], path: Path) -> None:
    """With lists of numbers on one line."""
    yaml, text = YAML(typ="safe", pure=True), io.StringIO()
    yaml.sort_base_mapping_type_on_output = False  # type: ignore[assignment]
    yaml.default_flow_style, yaml.width = None, 120
    yaml.dump(values, text)
    write_text(path, text.getvalue())


def write_settings(settings: BaseModel, path: Path) -> None:
    """Write the keys that were given, and copies of the files that they name."""
    copies: dict[str, Any] = {}
    values = dump_settings(settings, copies)
    for place, file in copies.items():
        file.write(path.parent / place)
    write_yaml(values, path)
