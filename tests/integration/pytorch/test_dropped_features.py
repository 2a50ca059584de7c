import json

from support.runs import members


def test_a_dropped_feature_stops_the_build_before_the_compile_unless_it_is_off_on_purpose(sample):
    run = sample.build("--env", "CMAKE_DISABLE_FIND_PACKAGE_hip=ON", code=1)
    assert run.errors == {("feature-dropped", "USE_ROCM")}
    assert "Building without ROCm support" in run.json["findings"][0]["message"]
    assert "compile" not in run.steps

    poorer = ["--env", f"OpenBLAS_HOME={sample.tree}", "--env", "libuv_ROOT="]
    run = sample.build(*poorer, code=1)
    assert run.errors == {("feature-dropped", "USE_DISTRIBUTED"), ("feature-dropped", "USE_LAPACK")}

    run = sample.build(*poorer, "--env", "USE_DISTRIBUTED=OFF", "--env", "USE_LAPACK=0", imports=True)
    features = json.loads(run.wheel.with_suffix(".report.json").read_text())["build"]["features"]
    assert {name for name, on in features.items() if not on} == {"USE_DISTRIBUTED", "USE_GLOO", "USE_LAPACK"}
    assert features["USE_ROCM"]
    assert "torch/lib/uv.dll" not in members(run.wheel)
