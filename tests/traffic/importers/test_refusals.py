import gzip
import json
import random
from pathlib import Path

import pytest

from harness import build, secrets
from reliability.fuzzing import FOREIGN, mutated_foreign
from wiretape.traffic.cassette.lines import cassette_lines
from wiretape.traffic.cassette.reader import read_cassette
from wiretape.traffic.errors import LimitError, WiretapeError
from wiretape.traffic.importers.bounds import FILE_BYTES
from wiretape.traffic.limits import BODY_BYTES, MIB

SAMPLES = Path(__file__).parent / "samples"
VCR = (SAMPLES / "vcrpy.yaml").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "it is empty"),
        ("interactions: []\nversion: 1", "no HTTP exchange"),
        ("http_interactions:\n", "no HTTP exchange"),
        ('{"log": {"entries": []}}', "no HTTP exchange"),
        ("name: other", "no recording of VCR.py"),
        ('{"a": 1}\n{"a": 2}', "no recording of VCR.py"),
        ('{"a": 1}\n\n{"a": ', "not valid JSON at line 3"),
        ('{"type":"mode"}\n{"parentUuid":null,"type":"user"}\n{"cut', "session log of Claude Code"),
        ('{"type":"session_meta","payload":{}}\n{}', "session log of Codex"),
        ('{"sessionId": "1", "projectHash": "2", "messages": []}', "session log of Gemini CLI"),
        ("\n# aider chat started at noon\n> a: b: c", "session log of Aider"),
        ('{"context": {\n"trace_id": "0x1"}}\n{\n}', "console exporter"),
        ('{"interactions": [{"parentUuid": 1', "not valid JSON at line 1"),
        ("\0\1\2", "neither text nor"),
        ('{"log": \n{', "not valid JSON at line 2"),
        ("a: b\n c: [", "not valid YAML at line 2"),
        ("a: &a [*a]", "alias at line 1"),
        (f"{VCR}---\n{VCR}", "more than one YAML document"),
        (VCR.replace("201", "9"), "$.interactions[0].response.status.code"),
        (VCR.replace("uri:", "url_:"), "$.interactions[0].request.uri: Field required"),
        (VCR.replace("https://", "file://"), "request 1 has no valid http or https URL"),
        (VCR.replace("string: ", "string: !!binary "), "not base64"),
        (b"".join(cassette_lines(build.cassette())).decode(), "a wiretape cassette already"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_input_names_its_cause_and_costs_no_cassette(command, tmp_path, content, cause):
    source, output = tmp_path / "source", tmp_path / "run.jsonl"
    source.write_text(content, encoding="utf-8")
    output.write_text("older")
    result = command("import", source, "-o", output, "--overwrite")
    assert result.exit_code == 2 and cause in result.stderr
    assert output.read_text() == "older"
    assert sorted(tmp_path.iterdir()) == [output, source]


def test_nothing_is_overwritten_unasked(command, tmp_path):
    source, output = SAMPLES / "vcrpy.yaml", tmp_path / "run.jsonl"
    assert "No such file" in command("import", tmp_path / "absent", "-o", output).stderr
    assert "imported 1 exchange" in command("import", source, "-o", output).stderr
    assert "already exists" in command("import", source, "-o", output).stderr
    assert command("import", source, "-o", output, "--overwrite").exit_code == 0
    for words in (["import", "--overwrite"], ["export", "har"]):
        assert "also this command's input" in command(*words, output, "-o", output).stderr


@pytest.mark.parametrize("template", ["interactions: [{{request: {}}}]", 'a: "{}\\q"'])
def test_an_error_quotes_no_secret(imported, template):
    key = secrets.openai_key()
    with pytest.raises(WiretapeError) as caught:
        imported(template.format(key))
    assert key[:12] not in str(caught.value)


def test_a_tag_is_never_executed(imported, tmp_path):
    made = tmp_path / "made"
    tagged = f"extra: !!python/object/apply:os.mkdir ['{made}']\nother: !ruby/object:Gem {{}}\n"
    assert len(imported(tagged + VCR).exchanges) == 1
    assert not made.exists()


def laughs():
    levels = (f"a{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * 9)}]\n" for n in range(20))
    return "a0: &a0 []\n" + "".join(levels)


def ladder():
    return "a0: &a0 []\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(500))


def nested_flows():
    data = b"0:]"
    for _ in range(2000):
        data = b"%d:%s]" % (len(data), data)
    return data


def deep_json_body():
    source = json.loads((SAMPLES / "vcrpy.json").read_bytes())
    source["interactions"][0]["request"]["parsed_body"] = "BODY"
    return json.dumps(source).replace('"BODY"', "[" * 900 + "]" * 900)


def gzip_bomb():
    return gzip.compress(bytes(MIB)) * (BODY_BYTES // MIB + 1)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (laughs, "aliases expand"),
        (ladder, "nested deeper"),
        (lambda: "a: " + "[" * 1_000_000, "nested deeper|nesting depth"),
        (lambda: "a: " + "[" * 300 + "]" * 300, "nested deeper"),
        (lambda: "[" * 1_000_000, "nested too deeply"),
        (nested_flows, "nested deeper"),
        (gzip_bomb, "unpacks to more"),
    ],
)
def test_input_past_a_limit_is_refused(imported, make, cause):
    with pytest.raises(WiretapeError, match=cause):
        imported(make())


def test_a_body_too_deep_for_json_is_kept_as_text_or_refused(imported):
    try:
        assert imported(deep_json_body()).exchanges[0].request.body.startswith(b"[[[")
    except LimitError as error:
        assert "nested too deeply" in str(error)


def test_an_oversize_file_is_refused(command, tmp_path):
    with (source := tmp_path / "source").open("wb") as file:
        file.truncate(FILE_BYTES + 1)
    assert "larger than the limit" in command("import", source, "-o", tmp_path / "out").stderr


def test_a_mutated_file_is_refused_or_gives_a_readable_cassette(imported, tmp_path):
    chance, outcomes = random.Random(1), set()
    for data in FOREIGN * 80:
        try:
            cassette = imported(mutated_foreign(data, chance))
        except WiretapeError:
            outcomes.add("refused")
            continue
        (tmp_path / "run.jsonl").write_bytes(b"\n".join(cassette_lines(cassette)))
        assert len(read_cassette(tmp_path / "run.jsonl").exchanges) == 1
        outcomes.add("imported")
    assert outcomes == {"refused", "imported"}
