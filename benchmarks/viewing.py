"""Time the page of a review of 500 runs against that of 50, in Chromium.

    uv run --group test python benchmarks/viewing.py [--runs N]

The cassettes are those of `reviewing.py`, and every one has changed, so none is left out. A page
is usable once it has loaded whole, and its last run has been opened at its change and painted.
Each time is the median of fresh tabs, taken in turns. Exits 1 if the ratio is above 2.
"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

import click
from playwright.sync_api import Browser, sync_playwright
from reviewing import make_suite

SIZES = (50, 500)
TARGET = 2
OPEN_THE_LAST_RUN = """(of) => new Promise((done) => {
    go({ of });
    if (!document.querySelector("#detail ins")) throw new Error("it shows no change");
    requestAnimationFrame(() => setTimeout(() => done(performance.now())));
})"""


def page_of(folder: Path, count: int) -> Path:
    make_suite(folder, count)
    words = ["diff", "--git", "HEAD", "cassettes", "--html", "page.html"]
    command = [sys.executable, "-m", "wiretape.cli", *words]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    if f"{count} of {count} cassettes changed" not in done.stdout:
        raise click.ClickException(done.stdout + done.stderr)
    return folder / "page.html"


def milliseconds_until_usable(browser: Browser, page: Path, count: int) -> float:
    with browser.new_page(viewport={"width": 1280, "height": 800}) as tab:
        tab.goto(page.as_uri())
        return tab.evaluate(OPEN_THE_LAST_RUN, count)


@click.command()
@click.option("--runs", type=click.IntRange(1), default=9)
def main(runs: int) -> None:
    times: dict[int, list[float]] = {count: [] for count in SIZES}
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        pages = {count: page_of(Path(folder, str(count)), count) for count in SIZES}
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for _ in range(runs):
            for count, page in pages.items():
                times[count].append(milliseconds_until_usable(browser, page, count))
        for count, page in pages.items():
            size = page.stat().st_size / 1e6
            click.echo(f"{count} runs: {size:.1f} MB, usable after {median(times[count]):.0f} ms")
    few, many = (median(times[count]) for count in SIZES)
    click.echo(f"{many / few:.2f} times as long (target: at most {TARGET})")
    sys.exit(many / few > TARGET)


if __name__ == "__main__":
    main()
