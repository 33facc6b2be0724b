"""YAML 1.2, in which `1e-4` is a number and a repeated key is an error, within limits on size."""

import io
import re
import warnings
from typing import Any

from ruamel.yaml import YAML, events
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from .errors import InputError

MAX_BYTES = 100_000
MAX_DEPTH = 12
MAX_VALUES = 10_000  # with every alias written out

# YAML takes one for a letter, which is meant only between two words, in quotes or in a comment.
_NO_BREAK = re.compile(r"""^[^\n#"']*?(?:(?<!\w)[\xa0\u202f]|[\xa0\u202f](?!\w))""", re.MULTILINE)


def parse_yaml(text: str, source: str) -> Any:
    """Plain data. `source` says in errors where the text is from."""
    found = _NO_BREAK.search(text)
    if found:
        line = 1 + text.count("\n", 0, found.start())
        raise InputError(
            f"{source}, line {line}: a no-break space, as web pages have; type a plain one in its place"
        )
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            _check_size(text, source)
            return YAML(typ="safe", pure=True).load(text)
    except InputError:
        raise
    except MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        raise InputError(f"{source}, line {mark.line + 1}: {error.problem or error.context}") from error
    except (YAMLError, ValueError, TypeError, LookupError, AssertionError, OverflowError) as error:
        raise InputError(f"{source} is not valid YAML: {error}") from error


def format_yaml(data: Any) -> str:
    writer = YAML(typ="safe", pure=True)
    text = io.StringIO()
    writer.default_flow_style, writer.sort_base_mapping_type_on_output = False, False  # type: ignore[assignment]
    writer.dump(data, text)
    return text.getvalue()


def _check_size(text: str, source: str) -> None:
    """Count the values from the parser's events, before any alias is followed."""
    sizes: dict[str | None, int] = {}
    opened: list[tuple[str | None, int]] = []
    count = 0
    for event in YAML(typ="safe", pure=True).parse(text):
        if isinstance(event, events.AliasEvent):
            count += sizes.get(event.anchor, 1)
        elif isinstance(event, events.CollectionStartEvent):
            opened.append((event.anchor, count))
            sizes[event.anchor] = MAX_VALUES  # an alias inside its own anchor never ends
            count += 1
        elif isinstance(event, events.CollectionEndEvent):
            anchor, before = opened.pop()
            sizes[anchor] = count - before
        else:
            count += 1
        if len(opened) > MAX_DEPTH or count > MAX_VALUES:
            raise InputError(
                f"{source}, line {event.start_mark.line + 1}: "
                f"the limits are {MAX_DEPTH} levels of nesting and {MAX_VALUES:,} values"
            )
