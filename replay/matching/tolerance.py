"""Which unequal values are no difference."""

from dataclasses import dataclass, field, replace
from typing import Self

from ..redaction.redactor import Redactor
from ..redaction.secrets import PLACEHOLDER
from ..wire.jsontree import JsonPath
from . import placeholders
from .compare import ABSENT, Side


@dataclass
class Tolerance:
    redactor: Redactor
    redacted: list[JsonPath] = field(default_factory=list[JsonPath])
    """Where a placeholder stood in for the recorded value."""

    def trial(self) -> Self:
        return replace(self, redacted=[])

    def excuses(self, path: JsonPath, recorded: Side, actual: Side) -> bool:
        if not isinstance(recorded, str) or PLACEHOLDER not in recorded or actual is ABSENT:
            return False
        if recorded == PLACEHOLDER:
            fits = not isinstance(actual, dict | list)
        else:
            fits = isinstance(actual, str) and (
                placeholders.fits(recorded, actual)
                or placeholders.fits(recorded, self.redactor.text(actual))
            )
        if fits:
            self.redacted.append(path)
        return fits
