"""Real git, pip, uv and CMake echo what they were given, and none of it reaches a reader."""

import os
import socket
from pathlib import Path

import pytest

from rockwheel.core.errors import HostError
from rockwheel.core.secrets import mask
from rockwheel.system.pip import Index
from rockwheel.toolchain.requirements import download_dependencies
from support.runs import rockwheel
from support.wheels import make_wheel

SECRETS = ("pathword", "queryword", "loginword", "plainword", "flagword", "envword")
ONLY_THIS_INDEX = {"PIP_CONFIG_FILE": os.devnull, "PIP_EXTRA_INDEX_URL": "", "PIP_RETRIES": "1"}


@pytest.fixture
def refusing_url():
    """Yield a URL with a secret in each part, on a port of ours that refuses every connection."""
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield f"http://me:loginword@127.0.0.1:{reserved.getsockname()[1]}/pathword/simple?auth=queryword"


def run_under_actions(folder, *arguments, code, **variables):
    """Return a verbose run, and all that it showed in its JSON, its log, its annotations and its summary."""
    summary = folder / "summary.md"
    env = {
        "GITHUB_ACTIONS": "true",
        "GITHUB_STEP_SUMMARY": str(summary),
        "no_proxy": "127.0.0.1",
        **variables,
    }
    run = rockwheel(*arguments, "--verbose", code=code, cwd=folder, env=env)
    assert "::error" in run.stderr
    return run, run.stdout + run.stderr + summary.read_text(encoding="utf-8")


@pytest.mark.parametrize(
    "line",
    [
        "checkout trees --repo {url}",
        "matrix --arch gfx1201 --pin plan --source torch={url}@main --index-url {url}",
    ],
    ids=["git", "pip"],
)
def test_a_url_that_cannot_be_reached(tmp_path, refusing_url, line):
    _, shown = run_under_actions(tmp_path, *line.format(url=refusing_url).split(), code=3, **ONLY_THIS_INDEX)
    assert "127.0.0.1" in shown
    assert [secret for secret in SECRETS if secret in shown] == []


def test_cmake_fails_and_prints_the_users_variables(sample, tmp_path, refusing_url):
    echo = "got $ENV{TORCH_NOTE} $ENV{TORCH_MIRROR} $ENV{CXXFLAGS} $ENV{OTHER} $ENV{TORCH_CACHE_KEY}"
    sample.append("CMakeLists.txt", f'message(FATAL_ERROR "{echo}")\n')
    run, shown = run_under_actions(
        tmp_path,
        *sample.arguments("--env", "OTHER=envword"),
        code=5,
        TORCH_NOTE="plainword",
        TORCH_MIRROR=refusing_url,
        TORCH_CACHE_KEY="gfx1201",
        CXXFLAGS="-DWORD=flagword",
        NOT_PASSED_ON="CMakeLists.txt",
    )
    log = Path(run.json["jobs"][0]["log"]).read_text(encoding="utf-8")
    assert [secret for secret in SECRETS if secret in shown + log] == []
    assert "-DWORD=**** **** gfx1201" in " ".join(log.split())
    assert "CMakeLists.txt" in run.message


def test_uv_cannot_reach_the_index(host, tmp_path, refusing_url):
    variables = {
        **ONLY_THIS_INDEX,
        "PIP_INDEX_URL": refusing_url,
        "UV_HTTP_RETRIES": "0",
        "no_proxy": "127.0.0.1",
    }
    wheel = make_wheel(tmp_path, {}, requires=["absent"])
    with pytest.raises(HostError) as raised:
        download_dependencies(host.with_variables(variables), wheel, "3.12", Index())
    assert "127.0.0.1" in raised.value.message
    assert [secret for secret in SECRETS if secret in mask(raised.value.message + raised.value.fix)] == []
