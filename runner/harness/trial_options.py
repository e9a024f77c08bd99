"""What a test runner's user has asked of a trial of models. It loads quickly."""

from dataclasses import dataclass, field
from pathlib import Path

REPORT_SUFFIXES = (".json", ".md", ".html")


@dataclass(frozen=True)
class TrialOptions:
    models: list[str]
    repeats: int
    max_cost: float | None = None
    output: Path | None = None
    reports: list[Path] = field(default_factory=list[Path])
    proxies: int = 1
    """How many share the cost limit, as each of xdist's workers has its own."""

    def __post_init__(self) -> None:
        if not 1 <= self.repeats <= 1000:
            raise ValueError("the repeats must be from 1 to 1000")
        if self.max_cost is not None and not 0 <= self.max_cost < float("inf"):
            raise ValueError("the cost limit must be an amount of US dollars")
        for report in self.reports:
            if report.suffix.lower() not in REPORT_SUFFIXES or report.is_dir():
                raise ValueError(f"a report is a file that ends in {', '.join(REPORT_SUFFIXES)}")
        if self.output and self.output.exists() and not self.output.is_dir():
            raise ValueError(f"{self.output} is no folder, so the runs cannot be kept there")


@dataclass(frozen=True)
class TrialEnd:
    """What the test's runner is told."""

    model: str
    passed: bool | None
    reason: str
    more: bool
    """Whether the test is to run again."""
