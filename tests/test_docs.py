"""The manual, held to the product: its commands run, and its links, flags and output are real."""

import re
import shutil
import tomllib
from dataclasses import fields

import click
import pytest

from harness.build import cassette, request
from harness.cli import ROOT
from harness.tool_loop import saved, tool_loop, wiretape
from wiretape.cli.main import main
from wiretape.settings.model import Settings
from wiretape.traffic.validation import validated

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/**/*.md"))]
PAGES += ROOT.glob("examples/*/README.md")
AGENT = """
import os, urllib.error, urllib.request
def call(path):
    try:
        urllib.request.urlopen(os.environ["UPSTREAM"] + path).read()
    except urllib.error.HTTPError as error:
        call(path) if error.code == 429 else exit(1)
call("/a"), call("/b"), print('{"severity": "P0"}')
"""
FLAG = re.compile(r"(?<![\w-])--[a-z][\w-]*")
RECORD = "wiretape record run.jsonl -- python agent.py\n"
SPANS = f"""cp {ROOT}/tests/traffic/importers/span_samples/openinference-chat.jsonl.gz traces.json
cp {ROOT}/tests/traffic/importers/span_samples/agent.py .
"""
# What a page takes as given, and a file that shows its commands did their work.
SCRIPTS = {
    "README.md": ("rm run.jsonl\n", "run.jsonl"),
    "docs/how-to/ci.md": ("git init -q\n", "run.md"),
    "docs/reference/commands.md": (f"rm run.jsonl; {RECORD}", "limited.jsonl"),
    "docs/how-to/contracts.md": ("", None),
    "docs/how-to/importing.md": ("", "agent.har"),
    "docs/how-to/otlp.md": ("", "spans.json"),
    "docs/how-to/regression-tests.md": ("rm run.jsonl\n", "tests/test_p0.py"),
    "docs/how-to/sharing.md": ("", "run.zip"),
    "docs/how-to/spans.md": (SPANS, "traces.jsonl"),
    "docs/how-to/workspaces.md": ("rm run.jsonl; mkdir shop\n", "run.jsonl"),
    "docs/how-to/viewer.md": ("cp run.jsonl other.jsonl\n", "failed.html"),
}


def blocks(page, *languages):
    found = re.findall(r"(?ms)^```(\w+)\n(.*?)^```", page.read_text())
    return [text for language, text in found if language in languages]


def commands(command, context=None):
    context = click.Context(command, context)
    yield command
    for name in command.list_commands(context) if isinstance(command, click.Group) else ():
        yield from commands(command.get_command(context, name), context)


@pytest.mark.parametrize("page", SCRIPTS)
def test_commands_of_a_page_run(page, cli, upstream):
    run, folder = tool_loop(("search", {}, "found"), ("book", {"nights": 2}, "ok")), cli.folder
    for name in ("run.jsonl", "cassettes/a.jsonl"):
        saved(folder / name, run)
    calls = cassette(*(request(url=f"{upstream.url}/{name}", method="GET") for name in "ab"))
    foreign = folder / "tests/cassettes/test_agent.yaml"  # Its content tells its format.
    wiretape("export", "har", saved(folder / "calls.jsonl", calls), "-o", foreign)
    (folder / "agent.py").write_text(AGENT)
    (folder / "report.json").write_text('{"verdict": "match", "findings": []}')
    (folder / "contract.toml").write_text(blocks(ROOT / "docs/how-to/contracts.md", "toml")[0])
    upstream.on("/v1/traces")(lambda handler: handler.reply(b""))

    given, made = SCRIPTS[page]
    text = "".join(blocks(ROOT / page, "sh")).replace("http://localhost:4318", upstream.url)
    text = re.sub(r"(?m)^uv .*", "", text)  # These install it, and run these tests.
    result = cli(given + text, program=["sh", "-ec"])
    assert result.code == 0, result.out + result.err
    assert made is None or (folder / made).stat().st_size


@pytest.mark.skipif(not shutil.which("curl"), reason="curl is not installed")
def test_control_call_runs(cli, upstream):
    [text] = blocks(ROOT / "docs/reference/control-api.md", "sh")
    cli.record(["sh", "-ec", f'curl "$UPSTREAM"; {text}'])
    assert cli.lines("event")[0]["data"] == ["search", "book"]


def test_each_page_with_commands_is_named_by_a_test():
    pages = {str(page.relative_to(ROOT)) for page in PAGES if blocks(page, "sh")}
    pages.remove("docs/benchmarks.md")
    tests = "".join(file.read_text() for file in ROOT.glob("tests/**/test_*.py"))
    untested = {page for page in pages if f'"{page}"' not in tests}
    assert {page for page in untested if not page.startswith("examples")} == set()


@pytest.mark.parametrize("page", ["README.md", "docs/how-to/blame.md"])
def test_quoted_output_is_real(page, monkeypatch):
    monkeypatch.chdir(ROOT)
    text = "".join(block for block in blocks(ROOT / page, "text", "console") if block[0] == "$")
    runs = [run.splitlines() for run in text.split("$ wiretape ")[1:]]
    assert runs
    for command, *quoted in runs:
        printed = wiretape(*command.split()).stdout.split()
        for line in set(quoted) - {"…"}:
            assert " ".join(line.split()) in " ".join(printed)


def test_quoted_settings_are_valid():
    for page in ("reference/settings", "how-to/reading"):
        texts = blocks(ROOT / f"docs/{page}.md", "toml")
        assert texts
        for text in texts:
            assert validated(Settings, tomllib.loads(text), page) != Settings()


def test_each_setting_is_on_its_page():
    page = (ROOT / "docs/reference/settings.md").read_text()
    keys = [field.metadata.get("alias", field.name) for field in fields(Settings)]
    assert [key for key in keys if f"`{key}`" not in page] == []


def test_flags_in_the_manual_and_in_the_program_are_the_same():
    options = [p for c in commands(main) for p in c.params if isinstance(p, click.Option)]
    offered = {max(option.opts, key=len) for option in options if not option.hidden}
    offered |= {name for option in options for name in option.secondary_opts}
    offered |= set(FLAG.findall((ROOT / "sdk/python/wiretape/sdk/plugin/__init__.py").read_text()))
    named = set()
    for page in PAGES:
        if page.name != "benchmarks.md":
            text = page.read_text()
            of_others = FLAG.findall("".join(re.findall(r"<!-- flags of others:.*", text)))
            named |= set(FLAG.findall(text)) - set(of_others)
    assert offered - named == {"--output", "--version"}
    assert named - offered == {"--help"}


def test_links_lead_somewhere():
    for page in PAGES:
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            path = page.parent / target if target else page
            assert path.exists(), f"{page.name}: {target}"
            if anchor:
                headings = re.findall(r"(?m)^#+ (.*)", path.read_text().lower())
                anchors = [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]
                assert anchor in anchors, f"{page.name}: {target}#{anchor}"
