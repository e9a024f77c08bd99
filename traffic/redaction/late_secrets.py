"""Mask the values that turned out to be secrets only after a cassette's lines were written."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import override

from ..cassette.model import Cassette
from .documents import SecretSpan
from .redactor import Redactor


class LateSecrets(Redactor):
    """Looks for no new secret, so it is quick and gives out no number. Any thread may make one."""

    def __init__(self, stand_ins: Mapping[str, str]) -> None:
        super().__init__({})
        for value, stand_in in stand_ins.items():
            self.secrets.add(value, stand_in)

    def cassette(self, cassette: Cassette) -> Cassette:
        return replace(
            cassette,
            header=self.header(cassette.header),
            exchanges=tuple(map(self.exchange, cassette.exchanges)),
            events=tuple(map(self.event, cassette.events)),
        )

    @override
    def _secrets_in(self, text: str) -> Iterator[SecretSpan]:
        return iter(())

    @override
    def _mask_secret(self, value: str, name: str = "", *, is_encoded: bool = False) -> str | None:
        return self.secrets.learn(value) if self.secrets.knows(value) else None
