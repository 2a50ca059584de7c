"""Kills builds in each step, which the tree holds open until the signal has come."""

import io
import os
import signal
import subprocess
import time

import psutil
import pytest

from support.runs import COMMAND, Sample, environment, members, tree_bytes

HOLD = """import pathlib, sys, time
def hold(step):
    if pathlib.Path({folder!r}, "hold-" + step).exists():
        pathlib.Path({folder!r}, "in-" + step).touch()
        while pathlib.Path({folder!r}, "hold-" + step).exists():
            time.sleep(0.05)
"""


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    """Return the bytes of the wheel from a build that nothing interrupted."""
    sample = Sample.create(tmp_path_factory.mktemp("undisturbed"))
    return sample.build().wheel.read_bytes()


def start(sample, *extra, env=None, **how):
    """Start a build in a process group of its own, as a shell would."""
    command = [*COMMAND, *sample.arguments(*extra, **how)]
    return subprocess.Popen(
        command,
        cwd=sample.tree.parent,
        env=environment(**env or {}),
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background shell ignores it
    )


def interrupt(process, how):
    """Ctrl-C reaches the whole foreground group; a kill reaches rockwheel alone."""
    if how == signal.SIGINT:
        os.killpg(process.pid, how)
    else:
        process.send_signal(how)
    stderr = process.stderr.read()
    assert "Traceback" not in stderr, stderr
    assert process.wait() == (-how if how == signal.SIGKILL else 130), stderr


def wait_for(process, condition):
    while not condition():
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.05)


def working_in(folder):
    """Return the command line of each process whose working folder lies in `folder`."""
    processes = (process.info for process in psutil.process_iter(["cmdline", "cwd"]))
    return [
        info["cmdline"]
        for info in processes
        if info["cmdline"] and (info["cwd"] or "").startswith(str(folder))
    ]


def wait_until_idle(folder):
    for _ in range(300):
        if not working_in(folder):
            return
        time.sleep(0.1)
    raise AssertionError(working_in(folder))


def add_holds(sample, folder):
    """Make each step wait while `hold-STEP` exists in `folder`, and announce that with a file `in-STEP`."""
    code = HOLD.format(folder=str(folder))
    (folder / "hold.py").write_text(code + "hold(sys.argv[1])")
    call = f'"${{Python_EXECUTABLE}}" "{folder / "hold.py"}"'
    sample.append("tools/amd_build/build_amd.py", code + "hold('patch')")
    sample.append("tools/metadata/from_environment.py", code + "hold('stage')")
    sample.append("CMakeLists.txt", f"execute_process(COMMAND {call} configure)\n")
    sample.append("CMakeLists.txt", f"add_custom_target(hold ALL {call} compile DEPENDS c10_hip)\n")
    sample.append(
        "CMakeLists.txt", f"""install(CODE "execute_process(COMMAND {call.replace('"', "")} pack)")\n"""
    )
    (folder / "smoke.py").write_text(code + "hold('verify')")
    (folder / "hold.toml").write_text('format = 1\nname = "torch"\nsmoke = [{ script = "smoke.py" }]')


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_a_build_that_is_killed_in_every_step_ends_as_an_undisturbed_one(
    sample, undisturbed, host, tmp_path, how
):
    add_holds(sample, tmp_path)
    before = tree_bytes(sample.tree)
    for step in ("patch", "stage", "configure", "compile", "pack", "verify"):
        (tmp_path / f"hold-{step}").touch()
        process = start(sample, "--recipe", "hold.toml", imports=step == "verify")
        wait_for(process, (tmp_path / f"in-{step}").exists)
        interrupt(process, how)
        (tmp_path / f"hold-{step}").unlink()
        wait_until_idle(sample.work)
        assert sample.published == []
    with host.lock(sample.out / "gfx1201/.rockwheel.lock", "the output folder"):
        process = start(sample)
        assert any(line.startswith("Waiting for the output folder") for line in process.stderr)
        interrupt(process, how)
    assert sample.published == []
    # The build record names the files that `add_holds` has edited.
    expected, built = members(io.BytesIO(undisturbed)), members(sample.build().wheel)
    assert list(built) == list(expected)
    differing = {name.rpartition("/")[2] for name in built if built[name] != expected[name]}
    assert differing == {"rockwheel-build.json", "RECORD"}
    assert tree_bytes(sample.tree) == before


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL, signal.SIGTERM])
def test_no_compiler_outlives_rockwheel(sample, how):
    endless = "constexpr long f(int n) { return n < 2 ? n : f(n - 1) + f(n - 2); }\nstatic_assert(f(90));\n"
    sample.append("c10/cuda/CUDAFunctions.cpp", endless)
    process = start(
        sample, "--cmake-target", "c10_hip", "--env", "CXXFLAGS=/clang:-fconstexpr-steps=4000000000"
    )
    wait_for(process, lambda: any(command[-1].startswith("../src/") for command in working_in(sample.work)))
    interrupt(process, how)
    if how == signal.SIGKILL:
        wait_until_idle(sample.work)
    assert working_in(sample.work) == []


def test_the_first_download_can_be_killed(sample, undisturbed, llvm, tmp_path):
    env = {"ROCKWHEEL_CACHE_DIR": str(tmp_path / "cache"), "PATH": f"{llvm}{os.pathsep}{os.environ['PATH']}"}
    for how in (signal.SIGKILL, signal.SIGINT):
        process = start(sample, env=env)
        assert any(line.startswith("Fetching") for line in process.stderr)
        time.sleep(0.5)
        interrupt(process, how)
    (tmp_path / "cache/packages/.python-half-unpacked").mkdir(parents=True)
    assert sample.build(env=env).wheel.read_bytes() == undisturbed
    assert not list(filter(os.path.isdir, (tmp_path / "cache").glob("packages/.*")))
    assert not list((tmp_path / "cache").glob("llvm-*"))  # the host's own compiler was suitable


def test_a_second_build_waits_and_says_for_whom(sample, undisturbed):
    first = start(sample)
    assert any("preflight" in line for line in first.stderr)
    first.send_signal(signal.SIGSTOP)
    second = start(sample, "--arch", "gfx1100")
    # It may first wait for the SDK, which the builds of other tests share.
    waiting = next(line for line in second.stderr if line.startswith("Waiting for the work folder"))
    first.send_signal(signal.SIGCONT)
    assert waiting.startswith(f"Waiting for the work folder {sample.work}")
    assert f"it is held by process {first.pid} " in waiting
    assert (first.wait(), second.wait()) == (0, 0)
    assert (sample.out / "gfx1201" / sample.published[0].name).read_bytes() == undisturbed
    assert len(sample.published) == 2


def test_two_checkouts_share_a_work_and_an_output_folder(sample, undisturbed, tmp_path):
    (tmp_path / "other").mkdir()
    other = Sample(Sample.create(tmp_path / "other").tree, sample.work, sample.out)
    assert [process.wait() for process in [start(sample), start(other)]] == [0, 0]
    assert [wheel.read_bytes() for wheel in sample.published] == [undisturbed]
