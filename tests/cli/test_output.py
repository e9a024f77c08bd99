"""Adding to a file of the user's, as `calibrate --write` does, never damages it."""

import sys

import pytest

from wiretape.cli.output import check_output
from wiretape.traffic.errors import WiretapeError

ADDS_PAST_THE_LIMIT = """
import pathlib, resource
from wiretape.cli.output import append_output
resource.setrlimit(resource.RLIMIT_FSIZE, (20, 20))
append_output(pathlib.Path("wiretape.toml"), b"# More than there is room for.")
"""


def test_file_stays_as_it_was_if_the_addition_does_not_fit(cli):
    path = cli.folder / "wiretape.toml"
    path.write_text("exact = true\n")
    result = cli(ADDS_PAST_THE_LIMIT, program=[sys.executable, "-c"])
    assert "cannot write wiretape.toml: File too large" in result.err
    assert path.read_text() == "exact = true\n"


def test_cassette_is_never_written_over_but_a_bundle_with_a_brace_in_its_checksum_is(tmp_path):
    path, header = tmp_path / "out", b'{"type":"header","wiretape":2}'
    path.write_bytes(b"PK\x03\x04" + bytes(10) + b"{" + bytes(15) + header)
    check_output(path)
    path.write_bytes(header)
    with pytest.raises(WiretapeError, match="will not write over"):
        check_output(path)
