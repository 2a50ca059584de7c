"""Makes build records, and wheels that hold one."""

import json
from dataclasses import replace

from rockwheel.formats.wheels.build_record import (
    BUILD_RECORD_NAME,
    BuildRecord,
    RecordedPatch,
    RecordedSettings,
    Source,
    StagedDll,
)
from support.wheels import make_wheel

COMMIT = "a" * 40


def build_record(**changes):
    record = BuildRecord(
        project="torch",
        version="1.0",
        source=Source("https://github.com/example/pytorch", COMMIT),
        sdk="7.14.0",
        settings=RecordedSettings(("gfx1201",), "3.12", 0),
        rockwheel="0.2.0",
        patches=(RecordedPatch("fix", "applied", "1" * 64),),
        tools={"compiler": "clang version 22.1.0"},
        build_requirements={"cmake": "4.4.0"},
        staged_dlls=(StagedDll("torch/lib/uv.dll", "1.50.0", "libuv", "MIT", "2" * 64),),
    )
    return replace(record, **changes)


def wheel_with(folder, record):
    """Write a wheel of torch with a record, which may also be given as any JSON document or as bytes."""
    if isinstance(record, BuildRecord):
        record = record.to_bytes()
    content = record if isinstance(record, bytes) else json.dumps(record)
    return make_wheel(folder, {f"torch-1.0.dist-info/{BUILD_RECORD_NAME}": content}, name="torch")
