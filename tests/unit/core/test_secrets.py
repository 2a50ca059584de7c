"""A user's value is shown only where it is known to be safe, and masking changes no data."""

import json
import sys
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rockwheel.cli.escapes import json_text
from rockwheel.core.secrets import (
    Verbatim,
    forget_secrets,
    mask,
    mask_environment,
    mask_urls,
    publishable,
    remember_folders,
    remember_secrets,
    remember_urls,
    shown_value,
    without_credentials,
)
from rockwheel.system.process import Runner


@pytest.fixture(autouse=True)
def no_secrets_yet():
    forget_secrets()
    yield
    forget_secrets()


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("https://me:hunter2@host/simple/", "https://****@host/simple/"),
        ("https://hunter2@github.com/me/fork", "https://****@github.com/me/fork"),
        ("https://me:hun/ter#2@host:8080/simple", "https://****@host:8080/simple"),
        ("https://me:hun@ter2@host/simple", "https://****@host/simple"),
        ("https://host/hunter2/simple/rocm/", "https://host/****/simple/rocm/"),
        (
            "https://conda.invalid/t/ab-12cd/conda-forge",
            "https://conda.invalid/****/****/conda-forge",
        ),
        ("https://host/hunter2.tar.gz", "https://host/****"),
        ("https://host/12345678/simple", "https://host/****/simple"),
        ("https://host/simple?auth=hunter2&x=1", "https://host/simple?auth=****&x=****"),
        ("https://host?hunter2", "https://host?****"),
        ("https://host/?aHVudGVy==", "https://host/?****"),
        ("https://github.com/a/b#token=hunter2", "https://github.com/a/b#****"),
        ("https://github.com/a;https://host/hunter2", "https://github.com/a;https://host/****"),
        ("https://github.com.example.org/hunter2", "https://github.com.example.org/****"),
        ("ssh://builder:hunter2@host/fork", "ssh://builder:****@host/fork"),
    ],
)
def test_a_url_shows_only_its_safe_parts(url, shown):
    assert mask_urls(f"Cannot read '{url}': gone. See {url}.") == f"Cannot read '{shown}': gone. See {shown}."
    assert mask_urls(shown) == shown


@pytest.mark.parametrize(
    "url",
    [
        "ssh://builder@host/team/fork.git",
        "file:///C:/team/fork",
        "https://github.com/someone/pytorch/pull/188597",
        "https://host/pytorch@0f60458c8e",
        "https://host/pytorch#188597",
        "http://[::1]:8080/whl/gfx120X-all/torch-2.14.0a0+rocm7.14.0-cp312-cp312-win_amd64.whl",
    ],
)
def test_a_safe_url_stays_whole(url):
    assert mask_urls(url) == url
    assert without_credentials(url) == url


def test_an_address_without_credentials_still_names_its_place():
    assert without_credentials("https://me:pw@host/team/fork?auth=x") == "https://host/team/fork"
    assert without_credentials("ssh://builder:pw@host/fork") == "ssh://builder@host/fork"


@pytest.mark.parametrize(
    ("value", "shown"),
    [
        ("hunter2", "****"),
        ("4711", "****"),
        ("471-108", "****"),
        ("-fhunter2", "****"),
        (r"C:\libs;hunter2", r"C:\libs;****"),
        ("turn it on", "****"),
        ("/wJalrXUtnFEMI/K7MDENG", "****"),
        ("me:hunter2@proxy:80", "****"),
        ("/O2 -DX=hunter2 -Wno-error -phunter2", "/O2 -DX=**** -Wno-error ****"),
        ('-DX="two words" --token hunter2', "-DX=**** --token ****"),
        (
            "https://host/hunter2/simple https://cmake.org/simple",
            "https://host/****/simple https://cmake.org/simple",
        ),
    ],
)
def test_a_value_is_hidden_unless_it_is_known_to_be_safe(value, shown):
    assert shown_value(value) == shown


@pytest.mark.parametrize(
    "value",
    [
        "",
        "OFF",
        "gfx1200;gfx1201",
        "7.14.0",
        "Release",
        "install",
        r"C:\libs\uv",
        sys.prefix,
        r"/O2 /Z7 -DNDEBUG -DLEVEL=2 /std:c++17 /arch:AVX2 -fno-exceptions -IC:\include",
    ],
)
def test_a_safe_value_stays_whole_whatever_its_name(value):
    remember_secrets({"CACHE_KEY": value})
    assert mask_environment({"CACHE_KEY": value}) == {"CACHE_KEY": value}
    assert mask(f"got {value}") == f"got {value}"


@pytest.mark.parametrize(
    ("value", "echo", "shown"),
    [
        ("hunter2", "cl -DX=hunter2 \x1b[1mhunter2", "cl -DX=**** \x1b[1m****"),
        ("pwd", "-- pwd, in pwds", "-- ****, in pwds"),
        ("-DX=hunter2", "use of undeclared 'hunter2'", "use of undeclared '****'"),
        ("me:hunter2@proxy:80", "denied: hunter2", "denied: ****"),
        ("https://me:hunter%32@host/", "denied: hunter2", "denied: ****"),
        ("https://host/hunter2/simple", "retrying /hunter2/simple/rocm/", "retrying /****/simple/rocm/"),
        ("Basic aGk6aGk6", "sent aGk6aGk6", "sent ****"),
        ("line one\nline two", "line two", "****"),
        ('quo"te@d', r'"quo\"te@d" quo%22te%40d', '"****" ****'),
    ],
)
def test_a_value_is_hidden_where_a_tool_echoes_it(value, echo, shown):
    remember_secrets({"HARMLESS": value})
    assert mask(echo) == shown


@settings(max_examples=50, deadline=None, derandomize=True)
@given(st.text("abcXYZ019-_+/=@:;,. \"'", max_size=8), st.text("abcXYZ019-_+/=@:;,. \"'", max_size=8))
def test_no_punctuation_lets_a_password_through(before, after):
    forget_secrets()
    value = f"{before}qj7zqk{after}"
    remember_secrets({"HARMLESS": value})
    assert "qj7zqk" not in shown_value(value) + mask(f"-- {value}")


def test_a_password_with_a_quote_in_a_given_url_is_hidden():
    remember_urls(url := 'https://me:hun"ter 2@host/simple')
    assert mask(f"Cannot read {url}") == "Cannot read https://****@host/simple"


def test_a_program_that_prints_its_environment_or_its_command_leaks_nothing(host):
    runner = Runner({**host.environment, "HARMLESS": "hunter2", "USER": "builder"})
    script = "import os, sys; print(os.environ['HARMLESS'], os.environ['USER'], sys.argv[1][12:])"
    done = runner.capture([sys.executable, "-c", script, "https://host/opensesame/simple"])
    assert done.complaint == done.output.strip() == "**** builder /****/simple"
    assert done.text == "hunter2 builder /opensesame/simple"


def test_a_folder_stays_whole_where_a_hidden_value_has_its_name():
    remember_secrets({"SCCACHE_S3_KEY_PREFIX": "ourteam"})
    remember_folders([Path("/ourteam/work")])
    assert mask("/ourteam/work/a.cpp: ourteam") == "/ourteam/work/a.cpp: ****"


def test_a_composed_variable_is_shown_apart_from_the_secrets_that_it_quotes():
    remember_secrets({"CXXFLAGS": "-DX=hunter2"})
    composed = {"CMAKE_CXX_FLAGS": "/Brepro -DX=hunter2", "BLAS": "Something"}
    assert mask_environment(composed) == {"CMAKE_CXX_FLAGS": "/Brepro -DX=****", "BLAS": "Something"}


def test_a_report_holds_only_switches_and_our_own_values():
    safe = {"USE_KINETO": "OFF", "CACHE_KEY": "gfx1200;gfx1201", "CFLAGS": "/O2 -g", "ROCM_HOME": "C:/rocm"}
    unsafe = {"INNOCENT": "hunter2", "CXXFLAGS": "/O2 -DX=hunter2", "PIN": "4711", "HOME": "C:/Users/me"}
    assert publishable(safe | unsafe, ["ROCM_HOME"]) == safe | dict.fromkeys(unsafe, "****")


def test_json_hides_secrets_in_messages_and_keeps_the_data_that_a_program_will_use():
    remember_secrets({"PREFIX": "ourteam"})
    data = {"path": "ourteam/a.whl", "repo": Verbatim("https://host/ourteam/fork")}
    document = {**data, "url": "https://host/hunter2", "error": {"message": "bad ourteam"}}
    assert json.loads(json_text(document)) == {
        **data,
        "url": "https://host/****",
        "error": {"message": "bad ****"},
    }
