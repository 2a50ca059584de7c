import shutil
from dataclasses import replace

import pytest

import rockwheel as api
from rockwheel.core.findings import by_cause
from rockwheel.system.host import Host
from rockwheel.verification.likeliest_cause import by_likelihood
from rockwheel.verification.request import Request, verify_environment
from support.binaries import dll, hip_dll
from support.runs import rockwheel
from support.wheels import install, make_wheel, rocm_init, summary, write_tree

ROCM = "7.14.0"
TORCH = {
    "torch/__init__.py": "for dll in glob('lib/*.dll'):\n    CDLL(dll)",
    "torch/_rocm_init.py": rocm_init("amdhip64"),
    "torch/lib/torch_cpu.dll": dll({"msvcp140.dll": ["_Mtx_lock"], "uv.dll": ["f"]}, ["f"], linker=(14, 42)),
    "torch/lib/torch_hip.dll": hip_dll("gfx1201", imports={"amdhip64_7.dll": ["f"]}),
    "torch/lib/uv.dll": dll(exports=["f"], version=(1, 48)),
}


class Venv:
    """A working torch for ROCm, with its SDK."""

    def __init__(self, folder):
        self.path, self.site = folder / "my env", folder / "my env/Lib/site-packages"
        write_tree(self.path, {"pyvenv.cfg": "\ufeffhome = C:\\Python\r\nversion = 3.12.4\r\n"})
        device = "rocm[device-gfx1201]; extra == 'device-gfx1201'"
        self.add("torch", TORCH, requires=[f"rocm[libraries]=={ROCM}", device], extras=["device-gfx1201"])
        requires = [f"rocm-sdk-core=={ROCM}", "rocm-sdk-libraries; extra == 'libraries'"]
        requires += ["rocm-sdk-device-gfx1201; extra == 'device-gfx1201'"]
        self.add(
            "rocm",
            {},
            version=ROCM,
            tag="py3-none-any",
            requires=requires,
            extras=["libraries", "device-gfx1201"],
        )
        self.add("rocm_sdk_core", {"_rocm_sdk_core/bin/amdhip64_7.dll": dll(exports=["f"])}, version=ROCM)
        self.add("rocm_sdk_libraries", {}, version=ROCM)
        self.add("rocm_sdk_device_gfx1201", {}, version=ROCM)

    def add(self, name, files, **how):
        install(self.site, make_wheel(self.path.parent / "wheels", files, name=name, **how))

    def remove(self, name):
        for folder in (*self.site.glob(f"{name}-*.dist-info"), *self.site.glob(f"_{name}")):
            shutil.rmtree(folder)

    def findings(self, *names, arch=None):
        """As seen from another machine."""
        host = replace(Host.here(), windows=False)
        return by_likelihood(verify_environment(host, self.path, names, Request(arch=arch)))

    def on_windows(self, system32):
        root = write_tree(self.path.parent / "Windows/System32", system32).parent
        host = replace(Host.here().with_variables({"SystemRoot": str(root)}), windows=True)
        return verify_environment(host, self.path, ["torch"], Request())[0]


@pytest.fixture
def venv(tmp_path):
    return Venv(tmp_path)


def test_a_working_environment_by_each_of_its_names(venv):
    write_tree(venv.path, {"Scripts/python.exe": ""})
    write_tree(venv.site, {"~orch-0.9.dist-info/METADATA": "", "torch/__pycache__/a.pyc": ""})
    for path in (venv.path, venv.site, venv.path / "Scripts/python.exe", venv.site / "torch/lib"):
        assert [report.ok for report in api.verify_installed(path)] == [True] * 5
    assert venv.findings(arch="gfx1201") == []
    assert summary(venv.findings(arch="gfx1100")) == ["error missing-gpu-target gfx1100"]
    elsewhere = shutil.copytree(venv.site, venv.path.parent / "other/lib/python3.11/site-packages")
    assert len(api.verify_installed(elsewhere.parents[2], "ROCm.SDK-core")) == 1


def test_a_lost_dll_leads_with_its_fix(venv):
    (venv.site / "torch/lib/uv.dll").unlink()
    write_tree(venv.path, {"Scripts/python.exe": ""})
    venv.add("aaa", {"aaa/a.dll": dll({"gone.dll": ["f"]})})
    lines = rockwheel("verify", "--installed", venv.path, code=1, as_json=False).stdout.splitlines()
    assert lines[1] == "Likeliest cause: torch/lib/uv.dll has been removed since torch 1.0 was installed."
    assert 'python.exe" -m pip install --force-reinstall --no-deps torch==1.0`' in lines[2]
    run = rockwheel("verify", "--installed", venv.path, "torch", code=1)
    assert run.errors == {("record-mismatch", "torch/lib/uv.dll"), ("missing-dll", "uv.dll")}
    assert all(
        "--force-reinstall" in finding["fix"] for finding in run.findings if finding["severity"] == "error"
    )
    assert run.json["likeliest_cause"]["subject"] == "torch/lib/uv.dll"


def test_a_dll_outside_site_packages(venv):
    content, place = dll(exports=["f"]), "../../Library/bin/mkl_rt.2.dll"
    venv.add("mkl", {}, after_record={"mkl-1.0.dist-info/RECORD": f"{place},,\n".replace("/", "\\").encode()})
    venv.add("fast", {"fast/_C.pyd": dll({"mkl_rt.2.dll": ["g"]})}, requires=["mkl"])
    assert summary(venv.findings("mkl")) == [f"error record-mismatch {place}"]
    write_tree(venv.path, {"Library/bin/mkl_rt.2.dll": content})
    assert summary(venv.findings()) == ["error missing-symbol g"]


def test_changed_overwritten_and_stray_files(venv):
    write_tree(venv.site, {"torch/__init__.py": "#", "torch/lib/old.dll": dll({"gone.dll": ["f"]})})
    venv.add("rival", {"torch/lib/uv.dll": dll(exports=["f"])})
    findings = venv.findings()
    assert summary(findings) == [
        "error record-mismatch torch/lib/uv.dll",
        "error missing-dll gone.dll",
        "error record-mismatch torch/__init__.py",
        "warning record-mismatch torch/lib/old.dll",
    ]
    assert "uninstall rival" in findings[0].fix
    assert findings[1].fix.startswith("Delete torch/lib/old.dll")


def test_a_torchvision_for_another_torch(venv):
    venv.add(
        "torchvision",
        {"torchvision/_C.pyd": hip_dll("gfx1201", imports={"torch_cpu.dll": ["g"]})},
        requires=["torch==0.9"],
    )
    findings = venv.findings()
    assert summary(findings) == ["error bad-requirement torch==0.9", "error missing-symbol g"]
    assert "torchvision torch`" in findings[1].fix
    assert venv.findings("torch") == []


@pytest.mark.parametrize(
    ("absent", "subject", "command"),
    [
        ("rocm", f"rocm[libraries]=={ROCM}", 'install "torch[device-gfx1201]==1.0"'),
        ("rocm_sdk_core", f"rocm-sdk-core=={ROCM}", 'install "torch[device-gfx1201]==1.0"'),
        ("rocm_sdk_libraries", "rocm-sdk-libraries", f'install "rocm[libraries]=={ROCM}"'),
        ("rocm_sdk_device_gfx1201", "device-gfxN", 'install "torch[device-gfxN]==1.0"'),
    ],
)
def test_a_missing_sdk_or_device_package(venv, absent, subject, command):
    venv.remove(absent)
    first = venv.findings()[0]
    assert summary([first]) == [f"error bad-requirement {subject}"]
    assert command in first.fix


@pytest.mark.parametrize(("requires", "severity"), [([], "warning"), (["torch"], "error")])
def test_one_dll_in_two_versions(venv, requires, severity):
    files = {"net/_C.pyd": dll({"uv.dll": ["g"]}), "net/uv.dll": dll(exports=["f", "g"], version=(1, 50))}
    venv.add("net", files, requires=requires)
    (finding,) = venv.findings("net")
    assert summary([finding]) == [f"{severity} duplicate-dll uv.dll"]
    assert "1.50" in finding.message and "1.48" in finding.message


def test_a_distribution_for_another_python_or_system_or_installed_twice(venv):
    venv.add("old", {"old/_C.pyd": dll({"python311.dll": ["f"]})}, tag="cp311-cp311-win_amd64")
    venv.add("linux", {}, tag="cp312-cp312-manylinux_2_28_x86_64")
    venv.add("twice", {}, version="1")
    venv.add("twice", {}, version="2")
    write_tree(venv.site, {"cut-1.dist-info/RECORD": b"\xff\xfe"})
    assert set(summary(venv.findings())) == {
        "error wrong-python cp311-cp311",
        "error wrong-machine linux",
        "error bad-requirement twice",
        "error bad-metadata dist-info",
    }


def test_a_conflict_between_python_packages_is_a_warning(venv):
    venv.add("tool", {"tool.py": ""}, tag="py3-none-any", requires=["torch<1", "absent", "legacy"])
    write_tree(venv.site, {"legacy-1.0-py3.12.egg-info/PKG-INFO": "Name: legacy\nVersion: 1.0\n"})
    assert summary(venv.findings()) == ["warning bad-requirement torch<1", "warning bad-requirement absent"]


def test_an_upgrade_that_pip_did_not_finish(venv):
    shutil.copytree(venv.site / "torch-1.0.dist-info", venv.site / "~orch-1.0.dist-info")
    assert venv.findings() == []
    shutil.rmtree(venv.site / "torch-1.0.dist-info")
    (venv.site / "torch").rename(venv.site / "~orch")
    (finding,) = venv.findings()
    assert summary([finding]) == ["error bad-metadata dist-info"]
    assert "torch==1.0" in finding.fix


def test_a_package_that_no_record_lists_is_checked_too(venv):
    shutil.rmtree(venv.site / "torch-1.0.dist-info")
    assert summary(venv.findings()) == ["warning record-mismatch torch"]
    (venv.site / "torch/lib/uv.dll").unlink()
    assert summary(venv.findings("torch")) == ["error missing-dll uv.dll", "warning record-mismatch torch"]


def test_absent_requirements_are_one_cause_with_one_command_for_the_installer_in_use(venv):
    venv.add("net", {"net-1.0.dist-info/INSTALLER": "uv\n"}, requires=["one", "two>1"])
    (group,) = by_cause(venv.findings())
    assert group[0].fix == 'Run `uv pip install "one" "two>1" --python python`.'
    venv.add("pip", {}, tag="py3-none-any")
    assert "python -m pip install" in venv.findings()[0].fix


def test_the_fix_for_one_pin_does_not_break_another(venv):
    venv.add("audio", {"audio/_C.pyd": dll()}, requires=["torch==0.9"])
    assert 'install "torch==0.9"' in venv.findings()[0].fix
    venv.add("vision", {"vision/_C.pyd": dll()}, requires=["torch>=1"])
    assert 'install --upgrade audio "torch==1.0"' in venv.findings()[0].fix


def test_a_torch_for_the_cpu_is_sent_to_another_index(venv):
    venv.remove("torch")
    shutil.rmtree(venv.site / "torch")
    venv.add("torch", {"torch/lib/torch_cpu.dll": dll()})
    (finding,) = venv.findings(arch="gfx1201")
    assert "--index-url" in finding.fix and "ROCm builds for gfx1201" in finding.fix


def test_of_two_packages_for_another_python_the_larger_leads(venv):
    write_tree(venv.path, {"pyvenv.cfg": "version = 3.13.1"})
    venv.add("aaa", {"aaa/_C.pyd": dll()})
    assert venv.findings()[0].file == "torch-1.0.dist-info"


RUNTIME = {"msvcp140.dll": dll(exports=["_Mtx_lock"], version=(14, 44))}
DRIVER = {"amdhip64_7.dll": dll()}


@pytest.mark.parametrize(
    ("system32", "expected", "advice"),
    [
        (RUNTIME | DRIVER, [], ""),
        (DRIVER, ["error missing-dll msvcp140.dll"], "VCRedist"),
        (
            {"msvcp140.dll": dll(exports=["_Mtx_lock"], version=(14, 26)), **DRIVER},
            ["warning outdated-runtime msvcp140.dll"],
            "VCRedist",
        ),
        (RUNTIME | {"amdhip64_6.dll": dll()}, ["warning outdated-runtime amdhip64_7.dll"], "driver"),
        (RUNTIME, ["warning outdated-runtime amdhip64_7.dll"], "driver"),
    ],
)
def test_on_the_windows_machine_itself(venv, system32, expected, advice):
    report = venv.on_windows(system32)
    assert summary(report) == expected
    assert all(advice in finding.fix for finding in report.findings)


def test_what_is_no_windows_environment(venv, tmp_path):
    linux = install(tmp_path / "linux", make_wheel(tmp_path, {}, tag="cp312-cp312-linux_x86_64"))
    for arguments, words in (
        ([tmp_path / "absent"], "does not exist"),
        ([tmp_path], "no installed distributions"),
        ([linux], "only Windows"),
        ([venv.path, "troch"], "Did you mean torch"),
    ):
        with pytest.raises(api.RockwheelError) as raised:
            api.verify_installed(*arguments)
        assert words in f"{raised.value.message} {raised.value.fix}"


def test_an_extension_that_imports_torch_gets_the_sdk_that_torch_loads(venv):
    venv.add(
        "kitchen", {"kitchen/__init__.py": "import torch", "kitchen/_C.pyd": dll({"amdhip64_7.dll": ["f"]})}
    )
    assert venv.findings() == []


def test_the_keys_of_pyvenv_cfg_may_be_in_any_case(venv):
    write_tree(venv.path, {"pyvenv.cfg": "Version = 3.13.1"})
    assert "Python 3.13" in venv.findings("torch")[0].message
