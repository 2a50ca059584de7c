"""Finds Visual Studio's x64 environment: the C runtime, the Windows SDK and the redistributables."""

import json
import sys
from pathlib import Path

from rockwheel import data
from rockwheel.core.errors import HostError
from rockwheel.core.globs import matcher
from rockwheel.system.host import Host
from rockwheel.system.process import decode

_COMPONENT = "Microsoft.VisualStudio.Component.VC.Tools.x86.x64"
_INSTALL = (
    "Run `winget install Microsoft.VisualStudio.2022.BuildTools --override "
    '"--passive --add Microsoft.VisualStudio.Workload.VCTools --includeRecommended"`.'
)


def msvc_environment(host: Host) -> dict[str, str]:
    """The variables of the developer prompt that we are in, or else of the newest Visual Studio's."""
    arch = host.variable("VSCMD_ARG_TGT_ARCH").lower()
    if arch == "x64" or (not arch and host.variable("VCToolsRedistDir") and host.variable("INCLUDE")):
        variables = dict(host.environment)
    elif arch:
        raise HostError(
            f"This developer prompt targets {arch}, not x64.",
            "Use the x64 Native Tools Command Prompt, or an ordinary prompt.",
        )
    elif host.windows:
        variables = _run_vcvars(host, _find_vcvars(host))
    else:
        raise HostError(
            "Visual Studio's headers and libraries are not on this machine.",
            "Build on Windows, or name a copy of them with --winsysroot DIR. To try rockwheel, use --sample.",
        )
    wanted = matcher(data.load("environment")["developer-prompt"]).match
    return {name.upper(): value for name, value in variables.items() if wanted(name.upper())}


def _find_vcvars(host: Host) -> Path:
    beside_installer = Path(
        host.variable("ProgramFiles(x86)"), "Microsoft Visual Studio/Installer/vswhere.exe"
    )
    vswhere = beside_installer if beside_installer.is_file() else host.which("vswhere")
    if not vswhere:
        raise HostError("Visual Studio is not installed: vswhere.exe was not found.", _INSTALL)
    # Without `-products *`, vswhere overlooks the Build Tools.
    query = ["-latest", "-products", "*", "-requires", _COMPONENT, "-property", "installationPath", "-utf8"]
    done = host.runner.capture([vswhere, *query], timeout=60)
    if done.code:
        raise HostError(f"{vswhere} failed: {done.complaint}", "Update the Visual Studio Installer.")
    found = done.text.lstrip("\N{BYTE ORDER MARK}")
    vcvars = Path(found, "VC/Auxiliary/Build/vcvars64.bat")
    if not (found and vcvars.is_file()):
        raise HostError("No Visual Studio has the x64 C++ tools.", _INSTALL)
    return vcvars


def _run_vcvars(host: Host, vcvars: Path) -> dict[str, str]:
    # Paths travel in variables and come back as JSON, so no code page and no quoting rule touches them.
    env = {
        **host.environment,
        "ROCKWHEEL_SCRIPT": f'"{Path(__file__).with_name("print_vcvars.bat")}"',
        "ROCKWHEEL_VCVARS": str(vcvars),
        "ROCKWHEEL_PYTHON": sys.executable,
        "VSCMD_SKIP_SENDTELEMETRY": "1",  # or it leaves a PowerShell behind, which holds our pipes open
    }
    shell = host.variable("ComSpec") or "cmd.exe"
    # The registry can turn extensions off and `!` expansion on.
    command = [shell, "/d", "/e:on", "/v:off", "/c", "call", "%ROCKWHEEL_SCRIPT%"]
    done = host.runner.capture(command, env=env, timeout=300)
    last_line = done.text.rpartition("\n")[2]
    variables: dict[str, str] = json.loads(last_line) if last_line.startswith("{") else {}
    if "VCTOOLSREDISTDIR" not in variables:
        lines = [*done.text.splitlines(), *decode(done.stderr).splitlines()]
        said = "\n".join(line for line in lines if line and not line.startswith("{"))
        raise HostError(f"{vcvars} failed: {said or 'it set no VCToolsRedistDir'}", "Repair Visual Studio.")
    return variables
