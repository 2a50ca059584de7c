"""Wheels that are given together."""

from rockwheel.verification.run_checks import Expectations, check_wheel, check_wheels
from support.binaries import dll
from support.wheels import make_wheel, rocm_init, summary, write_tree


def torch(folder, version="1.0", symbol="f", **how):
    return make_wheel(
        folder, {"torch/lib/torch_cpu.dll": dll(exports=[symbol])}, name="torch", version=version, **how
    )


def vision(folder, *requires, code="", **how):
    files = {"vision/_C.pyd": dll({"torch_cpu.dll": ["f"]}), "vision/__init__.py": code}
    return make_wheel(folder, files, name="vision", requires=requires, **how)


def verdicts(*paths):
    return [summary(report) for report in check_wheels(paths)]


def test_they_are_checked_against_each_other(tmp_path):
    assert verdicts(vision(tmp_path, "torch==0.9"), torch(tmp_path, symbol="g")) == [
        ["error bad-requirement torch==0.9", "error missing-symbol f"],
        [],
    ]


def test_each_gets_the_partner_that_pip_would_install(tmp_path):
    others = [torch(tmp_path, "2.0", "g"), torch(tmp_path, symbol="g", tag="cp313-cp313-win_amd64")]
    others.append(torch(tmp_path / "another", symbol="g"))
    assert verdicts(vision(tmp_path, "torch==1.0"), *others, torch(tmp_path)) == [[]] * 5


def test_a_wheel_that_it_does_not_use_provides_nothing(tmp_path):
    assert verdicts(vision(tmp_path), torch(tmp_path))[0] == ["error missing-dll torch_cpu.dll"]
    assert verdicts(vision(tmp_path, code="import torch"), torch(tmp_path))[0] == []


def test_the_sdk_at_hand_must_still_be_preloaded(tmp_path):
    sdk = write_tree(tmp_path / "sdk", {"bin/hipblas.dll": dll(exports=["f"])})
    for preload, expected in (("hipblas", []), ("amdhip64", ["error missing-dll hipblas.dll"])):
        files = {"demo/_C.pyd": dll({"hipblas.dll": ["f"]}), "demo/_rocm_init.py": rocm_init(preload)}
        wheel = make_wheel(tmp_path, files, requires=["rocm[libraries]"])
        assert summary(check_wheel(wheel, Expectations(siblings=(sdk,)))) == expected
