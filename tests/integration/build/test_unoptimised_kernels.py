"""A release build whose kernels have lost their -O flag stops before the compile."""

KERNEL = "aten/src/ATen/native/cuda/int4mm.cu"


def severities(run):
    return {f["subject"]: f["severity"] for f in run.findings if f["code"] == "unoptimised-kernels"}


def test_kernels_without_a_level_are_refused_unless_the_user_has_chosen_that(sample):
    sample.edit("cmake/public/LoadHIP.cmake", " -O2 ", " ")
    run = sample.build(code=1)
    assert severities(run)[KERNEL] == "error"
    assert all(source.endswith((".cu", ".hip")) for source in severities(run))
    assert "compile" not in run.steps and not list(sample.work.rglob("*.hip.obj"))

    def configure(*flags):
        return severities(sample.build("--until", "configure", *flags))

    assert configure("--env", "HIPFLAGS=-O0")[KERNEL] == "warning"
    assert configure("--env", "HIPFLAGS=-O3") == {}
    assert configure("--env", "SKBUILD_CMAKE_BUILD_TYPE=Debug") == {}
