import pytest
from hypothesis import settings

from harness.cli import ROOT, Wiretape
from harness.tls import write_certificates
from harness.upstream import Upstream

settings.register_profile("seeded", derandomize=True, database=None, deadline=None)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    slow = set((ROOT / "benchmarks/slow_tests.txt").read_text().splitlines())
    for item in items:
        if item.nodeid in slow:
            item.add_marker("slow")


@pytest.fixture(scope="session")
def wiretape_home(tmp_path_factory):
    return tmp_path_factory.mktemp("home")


@pytest.fixture(scope="session")
def certificates(tmp_path_factory):
    return write_certificates(tmp_path_factory.mktemp("tls"))


@pytest.fixture
def cli(tmp_path, wiretape_home):
    runner = Wiretape(tmp_path, wiretape_home)
    yield runner
    for server in runner.upstreams:
        server.stop()


@pytest.fixture
def upstream(cli):
    """Agents find it at $UPSTREAM."""
    server = Upstream()
    cli.upstreams.append(server)
    cli.env["UPSTREAM"] = server.url
    return server


@pytest.fixture
def tls_upstream(cli, certificates):
    """At $UPSTREAM too, with its CA named the way a company names its own."""
    authority, certificate = certificates
    server = Upstream(certificate)
    cli.upstreams.append(server)
    cli.env |= {"UPSTREAM": server.url, "SSL_CERT_FILE": str(authority)}
    return server
