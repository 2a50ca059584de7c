"""Every licence file that METADATA names is in the wheel."""

import posixpath

from rockwheel.core.findings import Finding
from rockwheel.verification.wheel_set import Results, WheelSet


def check(wheels: WheelSet) -> Results:
    wheel = wheels.wheel
    # Before metadata 2.4, each backend chose a place of its own, and setuptools dropped the folders.
    for name in wheel.metadata.fields.get("license-file", ()) if wheel.record else ():
        path = posixpath.normpath(name.replace("\\", "/"))
        places = (f"licenses/{path}", f"license_files/{path}", path, posixpath.basename(path))
        if not any(wheel.locate(f"{wheel.dist_info}/{place}") for place in places) and not wheel.locate(path):
            message = f"METADATA names the licence file {name}, which is not in the wheel."
            fix = f"Ship it as {wheel.dist_info}/licenses/{path}, or take it out of license-files."
            file = f"{wheel.dist_info}/METADATA"
            yield Finding("missing-license", "warning", file, name, message, fix, cause="licences")
