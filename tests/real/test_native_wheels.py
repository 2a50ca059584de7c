"""rockwheel.exe builds whole wheels of torch, torchvision and torchaudio, and they compute right values.

The first build takes hours, and the machine keeps it.
"""

import json

import pytest

from support.windows.machine import linux_path

BUILD = ("build", "--arch", "gfx1201")
COMPANIONS = ("--pytorch-vision-dir", "vision", "--pytorch-audio-dir", "audio")
SECONDS_FOR_A_WHOLE_BUILD = 4 * 3600

TRAIN_ON_XOR = """
import torch

torch.manual_seed(0)
inputs = torch.tensor([[0.0, 0.0], [0.0, 1.0], [1.0, 0.0], [1.0, 1.0]])
labels = torch.tensor([0, 1, 1, 0])
network = torch.nn.Sequential(torch.nn.Linear(2, 8), torch.nn.Tanh(), torch.nn.Linear(8, 2))
optimizer = torch.optim.Adam(network.parameters(), lr=0.1)
for _ in range(100):
    optimizer.zero_grad()
    loss = torch.nn.functional.cross_entropy(network(inputs), labels)
    loss.backward()
    optimizer.step()
result = {"loss": loss.item(), "predicted": network(inputs).argmax(1).tolist()}
"""
# The first two boxes have an intersection over union of 81/119, which is 0.68.
SUPPRESS_BOXES = """
import torch, torchvision

boxes = torch.tensor([[0.0, 0.0, 10.0, 10.0], [1.0, 1.0, 11.0, 11.0], [20.0, 20.0, 30.0, 30.0]])
scores = torch.tensor([0.8, 0.9, 0.7])
result = [torchvision.ops.nms(boxes, scores, threshold).tolist() for threshold in (0.6, 0.7)]
"""
RESAMPLE_A_TONE = """
import torch, torchaudio

def tone(sample_rate):
    seconds = torch.arange(sample_rate // 10) / sample_rate
    return torch.sin(2 * torch.pi * 440 * seconds)

resampled = torchaudio.functional.resample(tone(8000), 8000, 12000)
result = {"resampled": resampled.tolist(), "exact": tone(12000).tolist()}
"""
PROVOKE_AN_ERROR = """
import torch

try:
    torch.combinations(torch.ones(2), -1)
except RuntimeError as error:
    result = str(error).splitlines()[0]
"""


@pytest.fixture(scope="module")
def built(machine):
    return machine.rockwheel(*BUILD, *COMPANIONS, timeout=SECONDS_FOR_A_WHOLE_BUILD)


@pytest.fixture(scope="module")
def wheels(built):
    """Return the report of each wheel, by its project's name."""
    return {linux_path(wheel["path"]).name.split("-")[0]: wheel for wheel in built.json["wheels"]}


@pytest.fixture(scope="module")
def result_of(machine, wheels):
    """Install the wheels. Return a function that runs a script beside them and returns its `result`."""
    machine.install(linux_path(wheel["path"]) for wheel in wheels.values())

    def run(script):
        done = machine.run(machine.python, "-I", "-c", f"{script}\nimport json\nprint(json.dumps(result))")
        assert done.code == 0, done.stderr
        return json.loads(done.stdout)

    return run


def test_torch_and_torchvision_have_kernels_for_the_target(wheels):
    assert set(wheels) == {"torch", "torchvision", "torchaudio"}
    assert wheels["torch"]["gpu_targets"] == wheels["torchvision"]["gpu_targets"] == ["gfx1201"]


def test_torch_trains(result_of):
    trained = result_of(TRAIN_ON_XOR)
    assert trained["predicted"] == [0, 1, 1, 0]
    assert trained["loss"] < 0.01


def test_nms_drops_a_box_only_if_it_overlaps_a_better_one_by_more_than_the_threshold(result_of):
    assert result_of(SUPPRESS_BOXES) == [[1, 2], [1, 0, 2]]


def test_a_resampled_tone_is_that_tone_at_the_new_rate(result_of):
    samples = result_of(RESAMPLE_A_TONE)
    assert len(samples["resampled"]) == 1200
    # At each end, the filter reaches into the padding.
    assert samples["resampled"][20:-20] == pytest.approx(samples["exact"][20:-20], abs=0.005)


def test_a_second_run_compiles_nothing(machine, built):
    again = machine.rockwheel(*BUILD, *COMPANIONS)
    assert [step["status"] for step in again.json["steps"] if step["name"] == "compile"] == ["reused"] * 3


def test_torch_scatter_builds_against_this_torch_and_gives_right_values(machine, built, sdist):
    project = ["--project", sdist("torch-scatter==2.1.2"), "--torch", "out"]
    # The rig's hipcc would add the first flag. The sysroot's assert, unlike Microsoft's, has no form for kernels.
    flags = ["--env", "HIPFLAGS=-U__ELF__ -DNDEBUG -w -O1"]
    run = machine.rockwheel(*BUILD, *project, *flags, "--require", "import,smoke-test")
    (wheel,) = run.json["wheels"]
    assert linux_path(wheel["path"]).name.startswith("torch_scatter-2.1.2+torch2.6.rocm7.")
    assert wheel["gpu_targets"] == ["gfx1201"]


def test_a_one_line_edit_is_compiled_alone_and_installed(machine, result_of):
    assert result_of(PROVOKE_AN_ERROR) == "Expect a non-negative number, but got -1"
    source = machine.home / "pytorch/aten/src/ATen/native/Itertools.cpp"
    original = source.read_bytes()
    try:
        source.write_bytes(original.replace(b"Expect a non-negative number", b"Expect zero or more"))
        (job,) = machine.rockwheel(*BUILD, "--install", "venv", "--no-import-check").json["jobs"]
    finally:
        source.write_bytes(original)
    # The other compile is of empty.cpp, which PyTorch's CMake writes anew each time.
    assert job["timings"]["compiles"] == 2
    assert result_of(PROVOKE_AN_ERROR) == "Expect zero or more, but got -1"
