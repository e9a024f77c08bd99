"""Import one recording, or a folder of them, and save the cassettes."""

import os
import re
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from ..cassette.model import Cassette
from ..cassette.versions import Version, version_of
from ..cassette.writer import CassetteWriter
from ..errors import WiretapeError
from .folders import cassette_name
from .load import import_cassette

_WRITERS = 4


@dataclass(frozen=True)
class Imported:
    format: str | None
    exchanges: int
    has_timing: bool


@dataclass(frozen=True)
class Importer:
    patterns: Sequence[re.Pattern[str]]
    fills: Mapping[str, str]
    overwrite: bool
    warn: Callable[[str], None]

    def file(self, source: Path, target: Path) -> Imported:
        version = version_of(target)
        return self._save(self._read(source, label=""), target, version)

    def files(
        self, sources: list[Path], folder: Path, output: Path, fail: Callable[[str], None]
    ) -> list[Imported]:
        """Give `output` the layout of `folder`. `fail` is told why each bad file was left out."""
        source_of: dict[Path, Path] = {}
        saving: list[Future[Imported]] = []
        # Waiting for the disk takes as long as reading a file, so the next one is read meanwhile.
        with ThreadPoolExecutor(_WRITERS) as writers:
            for source in sources:
                target = output / source.parent.relative_to(folder) / cassette_name(source.name)
                try:
                    if rival := source_of.get(target):
                        raise WiretapeError(f"cannot import {source}: {rival} has the same name")
                    version = version_of(target)
                    cassette = self._read(source, label=f"{source}: ")
                except WiretapeError as error:
                    fail(str(error))
                else:
                    source_of[target] = source
                    saving.append(writers.submit(self._save, cassette, target, version))
        done: list[Imported] = []
        for each in saving:
            try:
                done.append(each.result())
            except WiretapeError as error:
                fail(str(error))
        return done

    def _read(self, source: Path, label: str) -> Cassette:
        def warn(message: str) -> None:
            self.warn(label + message)

        return import_cassette(source, os.environ, self.patterns, warn=warn, fills=self.fills)

    def _save(self, cassette: Cassette, target: Path, version: Version) -> Imported:
        with CassetteWriter(target, overwrite=self.overwrite, version=version) as writer:
            writer.finish(cassette)
        has_timing = any(exchange.end is not None for exchange in cassette.exchanges)
        return Imported(cassette.header.source, len(cassette.exchanges), has_timing)
