import sysconfig
import venv

import pytest

from support.runs import REPOSITORY
from support.servers import serving
from support.wheels import make_wheel

VERSION = "7.14.0+sample"


@pytest.fixture(scope="module")
def sdk_index(stubs, tmp_path_factory):
    """Serve the stub SDK under the real one's package names, with a placeholder release beside it."""
    root = tmp_path_factory.mktemp("index")

    def publish(name, package, version=VERSION, **more):
        files = (
            path for path in (stubs.site / package).rglob("*") if path.is_file() and path.suffix != ".pyc"
        )
        contents = {path.relative_to(stubs.site).as_posix(): path.read_bytes() for path in files}
        make_wheel(
            root / name.replace("_", "-"), contents, name=name, version=version, tag="py3-none-any", **more
        )

    parts = ("libraries", "devel", "device-gfx1100", "device-gfx1201")
    requires = [
        f"rocm-sdk-core=={VERSION}",
        *(f"rocm-sdk-{part}=={VERSION}; extra == '{part}'" for part in parts),
    ]
    publish("rocm", "rocm_sdk", requires=requires, extras=parts)
    publish("rocm", "nothing", version="0.1.0")
    for part in ("core", *parts):
        publish(f"rocm_sdk_{part.replace('-', '_')}", f"_rocm_sdk_{part}")
    with serving(root) as url:
        yield url


@pytest.fixture
def script(tmp_path):
    """Return the command that runs the script in a new environment, which borrows our dependencies."""
    venv.create(tmp_path / "venv")
    site = next((tmp_path / "venv").glob("lib/*/site-packages"))
    (site / "ours.pth").write_text(sysconfig.get_path("purelib"))
    return [str(tmp_path / "venv/bin/python"), str(REPOSITORY / "build_prod_wheels.py")], site
