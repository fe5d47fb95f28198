"""Go's messages, which speak of flags, in the terms of keyword arguments."""

import keyword
import os
import re
import warnings
from typing import SupportsIndex

from ._errors import DataWarning

PACKAGE = os.path.dirname(os.path.abspath(__file__))

_FLAG = re.compile(r"(?<![^ ])--([a-z][a-z0-9-]*)(?![\w-]|[./]\w)")  # and no piece of a path
_OTHER_WAYS = {
    "--write-mask saves a mask of bad pixels": "Search.mask marks bad pixels",
    "sluice pedestal --frames": "Frames.part",
    "some with --frames": "some with Frames.part",
    "unknown flag": "unknown keyword",
}


def in_python_terms(text: str) -> str:
    for theirs, ours in _OTHER_WAYS.items():
        text = text.replace(theirs, ours)
    text = re.sub(r" \(see sluice [a-z ]*--help\)", "", text)
    text = re.sub(r'"(--[a-z0-9-]+)"', r"\1", text)  # as in a guess at a misspelt flag
    return _FLAG.sub(lambda flag: f"`{flag[1].replace('-', '_')}{'_' * keyword.iskeyword(flag[1])}`", text)


def count_of(count: SupportsIndex, one: str, many: str | None = None) -> str:
    """The count with the words that suit it. Unless given, the plural adds an s."""
    return f"{count} {one if count == 1 else many or one + 's'}"


def warn(*messages: str) -> None:
    """Warns at the line that called into this package."""
    for message in messages:
        warnings.warn(in_python_terms(message), DataWarning, skip_file_prefixes=(PACKAGE,))
