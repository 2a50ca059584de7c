"""Kills builds at seeded moments. ROCKWHEEL_TESTS_KILL_ROUNDS=10 makes it thorough."""

import os
import random
import signal
import subprocess
import time

import psutil
import pytest

from support.runs import COMMAND, Sample, environment, tree_bytes

ROUNDS = int(os.environ.get("ROCKWHEEL_TESTS_KILL_ROUNDS", "1"))
# The line that comes before each step, and about how long the step then takes.
STEPS = {
    "preflight": ("torch gfx1201", 0.02),
    "patch": ("preflight", 0.2),
    "stage": ("patch", 1.2),
    "configure": ("stage", 1.2),
    "compile": ("configure", 2.0),
    "pack": ("compile", 0.3),
    "verify": ("pack", 1.5),
    "publish": ("verify", 0.01),
}
CASES = [
    (step, [signal.SIGKILL, signal.SIGINT][(number + place) % 2], number)
    for number in range(ROUNDS)
    for place, step in enumerate(STEPS)
]


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    sample = Sample.create(tmp_path_factory.mktemp("undisturbed"))
    return sample.build().wheel.read_bytes()


def start(sample, *extra, env=None, **how):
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


def interrupt(process, after, delay, how):
    """Ctrl-C reaches the whole foreground group; a kill reaches rockwheel alone."""
    assert any(line.strip().startswith(after) for line in process.stderr)
    time.sleep(delay)
    os.killpg(process.pid, how) if how == signal.SIGINT else process.send_signal(how)
    said = process.stderr.read()
    assert "Traceback" not in said, said
    assert process.wait() in ((0, 130) if how == signal.SIGINT else (0, -how)), said


def working_in(folder):
    processes = psutil.process_iter(["cmdline", "status"])
    return [each.info for each in processes if str(folder) in " ".join(each.info["cmdline"] or ())]


def wait_until_idle(folder):
    for _ in range(300):
        if not working_in(folder):
            return
        time.sleep(0.1)
    raise AssertionError(working_in(folder))


@pytest.mark.parametrize(("step", "how", "seed"), CASES)
def test_the_next_run_ends_as_an_undisturbed_one(sample, undisturbed, step, how, seed):
    after, seconds = STEPS[step]
    interrupt(
        start(sample, imports=step == "verify"),
        after,
        random.Random(f"{step}{seed}").uniform(0, seconds),
        how,
    )
    if how == signal.SIGINT:
        assert working_in(sample.work / "torch") == [] or step == "verify"
    wait_until_idle(sample.work)
    assert [wheel.read_bytes() for wheel in sample.published] in ([], [undisturbed])
    marked = [
        name
        for name, data in tree_bytes(sample.tree).items()
        if b"rockwheel: " in data and "hip/" not in name
    ]
    assert len(marked) in (0, 8)
    assert sample.build().wheel.read_bytes() == undisturbed
    assert not list(sample.out.rglob("*.partial"))


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL, signal.SIGTERM])
def test_no_compiler_outlives_rockwheel(sample, how):
    endless = "constexpr long f(int n) { return n < 2 ? n : f(n - 1) + f(n - 2); }\nstatic_assert(f(90));\n"
    sample.append("aten/src/ATen/native/ReduceOps.cpp", endless)
    sample.edit("CMakeLists.txt", "(/Gy)", "(/Gy /clang:-fconstexpr-steps=4000000000)")
    process = start(sample)
    while not any("ReduceOps.cpp" in " ".join(each["cmdline"]) for each in working_in(sample.tree)):
        assert process.poll() is None
        time.sleep(0.1)
    process.send_signal(how)
    assert process.wait() == (-how if how == signal.SIGKILL else 130)
    if how == signal.SIGKILL:
        wait_until_idle(sample.tree)
    assert working_in(sample.tree) == []


@pytest.mark.parametrize("seed", range(ROUNDS))
def test_the_first_download_can_be_killed(sample, undisturbed, llvm, tmp_path, seed):
    env = {"ROCKWHEEL_CACHE_DIR": str(tmp_path / "cache"), "PATH": f"{llvm}{os.pathsep}{os.environ['PATH']}"}
    dice = random.Random(seed)
    for how in dice.sample([signal.SIGKILL, signal.SIGINT], 2):
        interrupt(start(sample, env=env), "Fetching", dice.uniform(0.2, 1.5), how)
    (tmp_path / "cache/packages/.python-half-unpacked").mkdir(parents=True)
    assert sample.build(env=env).wheel.read_bytes() == undisturbed
    assert not list(filter(os.path.isdir, (tmp_path / "cache").glob("packages/.*")))
    assert not list((tmp_path / "cache").glob("llvm-*"))  # the host's own compiler was suitable


def test_a_second_build_waits_and_says_for_whom(sample, undisturbed):
    first = start(sample)
    assert any("preflight" in line for line in first.stderr)
    first.send_signal(signal.SIGSTOP)
    second = start(sample, "--arch", "gfx1100")
    waiting = next(line for line in second.stderr if line.startswith("Waiting"))
    first.send_signal(signal.SIGCONT)
    assert f"the source tree {sample.tree}: it is held by process {first.pid} " in waiting
    assert (first.wait(), second.wait()) == (0, 0)
    assert (sample.out / "gfx1201" / sample.published[0].name).read_bytes() == undisturbed
    assert len(sample.published) == 2


def test_two_checkouts_share_a_work_and_an_output_folder(sample, undisturbed, tmp_path):
    (tmp_path / "other").mkdir()
    other = Sample(Sample.create(tmp_path / "other").tree, sample.work, sample.out)
    assert [process.wait() for process in [start(sample), start(other)]] == [0, 0]
    assert [wheel.read_bytes() for wheel in sample.published] == [undisturbed]
