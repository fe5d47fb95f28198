"""Words and warnings."""

import os
import warnings
from typing import SupportsIndex

from ._errors import DataWarning

PACKAGE = os.path.dirname(os.path.abspath(__file__))


def count_of(count: SupportsIndex, one: str, many: str | None = None) -> str:
    """The count with the words that suit it. Unless given, the plural adds an s."""
    return f"{count} {one if count == 1 else many or one + 's'}"


def warn(*messages: str) -> None:
    """Warns at the line that called into this package."""
    for message in messages:
        warnings.warn(message, DataWarning, skip_file_prefixes=(PACKAGE,))
