import json

import pytest

from rockwheel.cli.escapes import json_text
from rockwheel.core import secrets
from rockwheel.core.secrets import mask, mask_environment, publishable, remember_secrets

TOKEN = "aB3" * 8


@pytest.fixture(autouse=True)
def no_secrets_yet(monkeypatch):
    monkeypatch.setattr(secrets, "_known", [])


def test_a_report_holds_only_values_known_to_be_safe():
    safe = {"USE_KINETO": "OFF", "TORCH_ARCH": "gfx1200;gfx1201", "CFLAGS": "/O2 -g", "ROCM_HOME": "C:/rocm"}
    unsafe = {
        "TORCH_APIKEY": "123",
        "TORCH_INNOCENT": "hunter2",
        "CXXFLAGS": "/O2 -DX=hunter2",
        "PIN": "4711",
    }
    assert publishable(safe | unsafe, ours=["ROCM_HOME"]) == safe | dict.fromkeys(unsafe, "****")


@pytest.mark.parametrize(
    ("variables", "text", "shown"),
    [
        ({"TORCH_TOKEN": "hunter2"}, "cl -DX=hunter2 a.c", "cl -DX=**** a.c"),
        ({"TORCH_APIKEY": "hunter2"}, "hunter2", "****"),
        ({"HTTPS_PROXY": "me:pw@host:80"}, "via me:pw@host:80", "via ****@host:80"),
        ({"PIP_INDEX_URL": "https://me:hunter%32@host/"}, "denied: hunter2", "denied: ****"),
        ({"AUTH_HEADER": "Basic aGk6"}, "sent Basic aGk6", "sent ****"),
        ({"INNOCENT": f"pat_{TOKEN}"}, f"cl -DX=pat_{TOKEN} a.c", "cl -DX=pat_**** a.c"),
        ({"TEMP": f"C:\\Temp\\{TOKEN}", "TMPDIR": f"/tmp/{TOKEN}"}, TOKEN, TOKEN),
        ({"GITHUB_SHA": "0f60458c8e" * 4}, "0f60458c8e" * 4, "0f60458c8e" * 4),
        ({"REPOSITORY": "me/PyTorchForkForWindows11"}, "PyTorchForkForWindows11", "PyTorchForkForWindows11"),
        ({}, "ssh://git@host/fork", "ssh://git@host/fork"),
        ({"SSH_KEY": "line one\nline two"}, "line two", "****"),
        ({}, "cl -DMY_TOKEN=abc https://a:b@c/?sig=d", "cl -DMY_TOKEN=**** https://****@c/?sig=****"),
        (
            {"SCCACHE_S3_KEY_PREFIX": "rockwheel", "PWD": "/a/folder"},
            "rockwheel /a/folder",
            "rockwheel /a/folder",
        ),
    ],
)
def test_a_secret_is_masked_wherever_it_turns_up(variables, text, shown):
    remember_secrets(variables)
    assert mask(text) == shown


def test_a_dry_run_masks_one_variable_inside_another():
    shown = mask_environment(
        {"CXXFLAGS": "-DX=hunter2", "TORCH_TOKEN": "hunter2", "HTTPS_PROXY": "me:pw@host"}
    )
    assert shown == {"CXXFLAGS": "-DX=****", "TORCH_TOKEN": "****", "HTTPS_PROXY": "****@host"}


def test_json_keeps_a_path_that_a_program_will_open():
    remember_secrets({"CACHE_KEY": "gfx1201", "A_TOKEN": 'quo"ted'})
    document = {"path": "out/gfx1201/a.whl", "error": {"message": 'bad quo"ted'}}
    assert json.loads(json_text(document)) == {"path": "out/gfx1201/a.whl", "error": {"message": "bad ****"}}
