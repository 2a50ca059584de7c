"""Publishes small nights of torch and torchvision, with build records and test records."""

from datetime import datetime, timezone
from hashlib import sha1

from rockwheel.cli.main import run_command
from rockwheel.formats.wheels.build_record import BUILD_RECORD_NAME, BuildRecord, RecordedSettings, Source
from rockwheel.release.derive import split
from rockwheel.release.test_records import Card, RunRecord, SuiteSummary, write_records
from rockwheel.system.files import sha256
from support.runs import Run
from support.split_sets import BINARY, IMAGES, fat_dll, fat_torch
from support.wheels import make_wheel

REPOSITORY = "https://github.com/pytorch/pytorch"


def label(day):
    return f"202607{day:02}091700.rocm7.14.0"


def torch_version(day):
    return f"2.14.0a0+{label(day)}"


def commit_of(day):
    return sha1(str(day).encode()).hexdigest()


def publish_night(
    host, folder, day, *, tag="cp312-cp312-win_amd64", targets=("gfx1100", "gfx1201"), record=True, **inputs
):
    """Put a split torch and a torchvision that pins it into the folder, and return torch's host wheel.

    `inputs` replace fields of torch's build record.
    """
    version = torch_version(day)
    binary = fat_dll(" ".join(targets))
    files = {BINARY: binary, "torch/lib/c10_hip.dll": binary}
    if "gfx1100" not in targets:
        files[f"{IMAGES}/amd-gfx110x/flash/a.aks2"] = None
    if record:
        settings = RecordedSettings(
            targets, f"3.{tag[3:5]}", source_date_epoch=day, version_suffix=label(day)
        )
        fields = {
            "source": Source(REPOSITORY, commit_of(day)),
            "sdk": "7.14.0",
            "rockwheel": "0.3.0",
        } | inputs
        content = BuildRecord("torch", version, settings=settings, **fields).to_bytes()
        files[f"torch-{version}.dist-info/{BUILD_RECORD_NAME}"] = content
    assert split(
        host, [fat_torch(folder / ".fat", files, version=version, sdk="7.14.0", tag=tag)], folder, ()
    ).ok
    make_wheel(
        folder, {}, name="torchvision", version=f"0.29+{label(day)}", tag=tag, requires=[f"torch=={version}"]
    )
    return folder / f"torch-{version}-{tag}.whl"


def record_test(wheel, target, card, status="passed", counts=None):
    """Record beside the wheel that its tests ran on a card."""
    run = RunRecord(
        format=1,
        wheels={wheel.name: sha256(wheel)},
        finished=datetime.now(timezone.utc),
        status=status,
        card=Card(target, card),
        suite=counts and SuiteSummary(counts=counts),
    )
    write_records(wheel, [run])


def run_index(capsys, *arguments, code=0):
    """Run `rockwheel index` in this process, which is quicker than in a new one."""
    exit_code = run_command(["index", *map(str, arguments), "--json"])
    run = Run(exit_code, *capsys.readouterr())
    assert run.code == code, run.stdout
    return run
