"""The environment variables that send an agent's traffic to the proxy."""

import os
import shutil
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import urlsplit

from ...certs.php import php_settings_folder
from ...certs.trust import Trust
from ...traffic.cassette.model import Header
from ...traffic.routes import AZURE_ROUTE, PROVIDERS, Routes
from ..seal.seal import INSIDE


def proxy_variables(
    url: str,
    proxy: str,
    run: Header,
    trust: Trust,
    inherited: Mapping[str, str],
    *,
    is_sealed: bool,
) -> dict[str, str]:
    variables = {"WIRETAPE_URL": url}
    if run.via != "proxy":
        variables |= _base_urls(url, run, inherited)
    uses_proxy = run.via != "base-url"
    if AZURE_ROUTE in run.routes and not inherited.get("AZURE_OPENAI_ENDPOINT"):
        if uses_proxy or is_sealed:  # Else its calls would go to the network.
            variables["AZURE_OPENAI_ENDPOINT"] = run.routes[AZURE_ROUTE]
    if uses_proxy:
        variables |= _both_cases(HTTP_PROXY=proxy, HTTPS_PROXY=proxy, ALL_PROXY=proxy, NO_PROXY="")
    else:
        # A proxy that the user has set must not be asked for our loopback port.
        exempt = inherited.get("no_proxy") or inherited.get("NO_PROXY")
        own = urlsplit(url).hostname or ""
        variables |= _both_cases(NO_PROXY=f"{exempt},{own}" if exempt else own)
    if url != proxy:  # With --host the agent runs elsewhere, where our files do not exist.
        return variables | ({"NODE_USE_ENV_PROXY": "1"} | trust.variables if uses_proxy else {})
    if not uses_proxy and not is_sealed:
        return variables
    variables |= trust.variables | {"WIRETAPE_ROOTS": str(trust.roots)}
    if is_sealed:
        variables["PYTHONPATH"] = _put_first(INSIDE, inherited.get("PYTHONPATH"))
    return (
        variables
        | _node_options(run, inherited)
        | _java_options(url, run, trust, inherited)
        | _php_options(trust, inherited)
    )


def _base_urls(url: str, run: Header, inherited: Mapping[str, str]) -> dict[str, str]:
    routes = Routes(run.routes)
    variables = routes.variables(url)
    if run.via == "base-url":
        return variables
    if variables["OPENAI_API_BASE"] != variables["OPENAI_BASE_URL"]:
        # The user set only the older name. litellm prefers the newer, and would send its key there.
        if PROVIDERS["openai"].prefix not in run.routes and "OPENAI_BASE_URL" not in inherited:
            del variables["OPENAI_BASE_URL"]
        return variables
    # LangChain's Azure classes raise if the older name is set. So it is set only where a client
    # that reads no other would miss its upstream: the forward proxy catches the rest.
    if routes.azure_is_apart and "OPENAI_API_BASE" not in inherited:
        del variables["OPENAI_API_BASE"]
    return variables


def _node_options(run: Header, inherited: Mapping[str, str]) -> dict[str, str]:
    if inherited.get("WIRETAPE_NODE") == "0":
        return {}
    path = str(INSIDE / "node_preload.cjs").replace("\\", "\\\\").replace('"', '\\"')
    variables = {"NODE_OPTIONS": f'--require "{path}" {inherited.get("NODE_OPTIONS", "")}'.strip()}
    if Routes(run.routes).azure_is_apart:
        variables["WIRETAPE_AZURE_APART"] = "1"
    return variables


def _java_options(
    url: str, run: Header, trust: Trust, inherited: Mapping[str, str]
) -> dict[str, str]:
    """Give Java our roots, and our proxy for where the kernel does not watch it."""
    is_agent = bool(run.command) and Path(run.command[0]).name == "java"
    choice = inherited.get("WIRETAPE_JAVA")
    on_path = _java_home(shutil.which("java", path=inherited.get("PATH")))
    named = _java_home(inherited.get("JAVA_HOME") and f"{inherited['JAVA_HOME']}/bin/java")
    if choice == "0" or not (is_agent or choice == "1" or on_path or named):
        return {}
    from ...certs.java import java_home_that_trusts, java_trust_store

    address, store = urlsplit(url), java_trust_store(trust.roots)
    options = "-Djavax.net.ssl.trustStoreType=JKS"
    if run.via != "base-url":
        options += f" -Dhttp.proxyHost={address.hostname} -Dhttp.proxyPort={address.port}"
        options += f" -Dhttps.proxyHost={address.hostname} -Dhttps.proxyPort={address.port}"
        options += " -Dhttp.nonProxyHosts="  # By default, Java leaves loopback out.
    if is_agent or choice == "1":
        options = f'{options} -Djavax.net.ssl.trustStore="{store}"'
        return {"JAVA_TOOL_OPTIONS": f"{inherited.get('JAVA_TOOL_OPTIONS', '')} {options}".strip()}
    variables = {"WIRETAPE_JAVA_TRUST": str(store), "WIRETAPE_JAVA_OPTIONS": options}
    if on_path:
        variables["PATH"] = _put_first(
            java_home_that_trusts(on_path) / "path", inherited.get("PATH", os.defpath)
        )
    if named:
        variables["JAVA_HOME"] = str(java_home_that_trusts(named))
    return variables


def _java_home(program: str | None) -> Path | None:
    """Return the installation that a `java` belongs to. A version manager's script has none."""
    if not program or not os.path.isfile(program):
        return None
    path = Path(program).resolve()
    is_installation = path.match("bin/java") and (path.parent.parent / "lib").is_dir()
    return path.parent.parent if is_installation and path.stat().st_size > 4096 else None


def _php_options(trust: Trust, inherited: Mapping[str, str]) -> dict[str, str]:
    # An empty entry stands for PHP's own folder.
    folders = [inherited.get("PHP_INI_SCAN_DIR", ""), str(php_settings_folder(trust.roots))]
    return {"PHP_INI_SCAN_DIR": os.pathsep.join(folders)}


def _put_first(folder: Path, search_path: str | None) -> str:
    others = search_path.split(os.pathsep) if search_path else []
    return os.pathsep.join([str(folder), *(each for each in others if each != str(folder))])


def _both_cases(**variables: str) -> dict[str, str]:
    return variables | {name.lower(): value for name, value in variables.items()}
