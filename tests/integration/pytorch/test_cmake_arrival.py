"""The sample's EnvVarForwarding.cmake cuts lists as PyTorch's does, and they must still reach CMake whole."""


def test_lists_arrive_whole_and_one_that_the_tree_cuts_stops_the_build(sample):
    variables = {
        "USE_LIST": "a;b",
        "USE_NUMA_FOLDER": "C:\\numa\\",
        "USE_OPENMP": "OFF",
        "CMAKE_MODULE_PATH": "/first;/second",
    }
    flags = [f"--env={name}={value}" for name, value in variables.items()]
    sample.append(
        "CMakeLists.txt", 'file(WRITE "${CMAKE_BINARY_DIR}/seen.txt" "${USE_LIST}|${USE_OPENMP}")\n'
    )
    sample.build("--until", "configure", *flags)
    (seen,) = sample.work.rglob("seen.txt")
    assert seen.read_text() == "a;b|OFF"

    sample.append("CMakeLists.txt", "list(GET CMAKE_HIP_COMPILER_LAUNCHER 0 CMAKE_HIP_COMPILER_LAUNCHER)\n")
    run = sample.build(*flags, code=5)
    assert "CMAKE_HIP_COMPILER_LAUNCHER did not reach CMake whole" in run.message
    assert "compile" not in run.steps
