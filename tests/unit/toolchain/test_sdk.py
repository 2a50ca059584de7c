import sys
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from rockwheel.config.settings import Settings
from rockwheel.core.errors import HostError
from rockwheel.release.clean_install import check_device_packages
from rockwheel.system.pip import Index
from rockwheel.toolchain import install_rocm
from rockwheel.toolchain.sdk import find_sdk
from support.wheels import make_wheel, write_tree


def sdk_in(host, site, version="7.14.0", **files):
    main = f"import sys; print({version!r} if sys.argv[1] == 'version' else 'gfx1201')"
    write_tree(site, {"rocm_sdk/__init__.py": "", "rocm_sdk/__main__.py": main, **files})
    return find_sdk(host, [Path(sys.executable)], site)


def test_a_version_that_could_be_read_as_code_is_refused(host, tmp_path):
    with pytest.raises(HostError, match="not a valid version"):
        sdk_in(host, tmp_path, '7.14"); import os #')


def test_an_older_sdk_needs_no_device_package(host, tmp_path):
    assert sdk_in(host, tmp_path).satisfies(Requirement("rocm[libraries,device-gfx1201]==7.14.0"))


def test_a_missing_device_package_shows_before_the_compile(host, tmp_path):
    files = {
        "rocm-7.14.0.dist-info/METADATA": "Provides-Extra: device-gfx1100\nProvides-Extra: device-gfx1201\n",
        "rocm_sdk_device_gfx1100-7.14.0.dist-info/METADATA": "",
    }
    sdk, offline = sdk_in(host, tmp_path, **files), host.with_variables({"PIP_NO_INDEX": "1"})
    index = Index(find_links=str(tmp_path))
    check_device_packages(offline, sdk, ["gfx1100"], index)
    with pytest.raises(HostError, match="rocm-sdk-device-gfx1201") as raised:
        check_device_packages(offline, sdk, ["gfx1201"], index)
    assert "install-rocm --arch gfx1201" in raised.value.fix
    make_wheel(tmp_path, {}, name="rocm_sdk_device_gfx1201", version="7.14.0", tag="py3-none-win_amd64")
    check_device_packages(offline, sdk, ["gfx1201"], index)


@pytest.mark.parametrize(
    ("code", "said"),
    [(0, "gave no working SDK"), (1, "could not install rocm from https://****@host/simple")],
)
def test_a_failed_install_names_its_index_and_does_not_advise_itself(host, monkeypatch, code, said):
    monkeypatch.setattr(install_rocm, "pip", lambda *arguments: None)
    monkeypatch.setattr(
        install_rocm,
        "install_command",
        lambda settings: [sys.executable, "-c", f"raise SystemExit({code})", "rocm"],
    )
    with pytest.raises(HostError) as raised:
        install_rocm.install_rocm(Settings(index_url="https://me:hunter2@host/simple"), host)
    assert said in raised.value.message
    assert "install-rocm" not in raised.value.fix
