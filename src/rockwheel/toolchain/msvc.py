"""Finds Visual Studio's x64 environment: the C runtime, the Windows SDK and the redistributables."""

import json
import sys
from pathlib import Path

from rockwheel import data
from rockwheel.core.errors import HostError
from rockwheel.core.globs import matcher
from rockwheel.system.host import Host

_X64_TOOLS_COMPONENT = "Microsoft.VisualStudio.Component.VC.Tools.x86.x64"
_INSTALL_BUILD_TOOLS = (
    "Run `winget install Microsoft.VisualStudio.2022.BuildTools --override "
    '"--passive --add Microsoft.VisualStudio.Workload.VCTools --includeRecommended"`.'
)


def msvc_environment(host: Host) -> dict[str, str]:
    """Return the variables of the caller's developer prompt, or else those of the newest Visual Studio's.

    The names are in upper case, and only those that `data/environment.toml` lists are returned.
    """
    prompt_arch = host.variable("VSCMD_ARG_TGT_ARCH").lower()
    if prompt_arch not in ("", "x64"):
        raise HostError(
            f"This developer prompt targets {prompt_arch}, not x64.",
            "Use the x64 Native Tools Command Prompt, or an ordinary prompt.",
        )
    is_set_up_by_hand = host.variable("VCToolsRedistDir") and host.variable("INCLUDE")
    if prompt_arch or is_set_up_by_hand:
        variables = dict(host.environment)
    elif host.windows:
        variables = _run_vcvars(host, _find_vcvars(host))
    else:
        raise HostError(
            "Visual Studio's headers and libraries are not on this machine.",
            "Build on Windows, or name a copy of them with --winsysroot DIR. To try rockwheel, use --sample.",
        )
    is_prompt_variable = matcher(data.load("environment")["developer-prompt"]).match
    return {name.upper(): value for name, value in variables.items() if is_prompt_variable(name.upper())}


def _find_vcvars(host: Host) -> Path:
    """Ask vswhere for the newest Visual Studio that has the x64 C++ tools, and return its vcvars64.bat."""
    usual_place = Path(host.variable("ProgramFiles(x86)"), "Microsoft Visual Studio/Installer/vswhere.exe")
    vswhere = usual_place if usual_place.is_file() else host.which("vswhere")
    if not vswhere:
        raise HostError("Visual Studio is not installed: vswhere.exe was not found.", _INSTALL_BUILD_TOOLS)
    # Without `-products *`, vswhere overlooks the Build Tools.
    query = ["-latest", "-products", "*", "-requires", _X64_TOOLS_COMPONENT]
    result = host.runner.capture([vswhere, *query, "-property", "installationPath", "-utf8"], timeout=60)
    if result.code:
        raise HostError(f"{vswhere} failed: {result.complaint}", "Update the Visual Studio Installer.")
    installation = result.text.lstrip("\N{BYTE ORDER MARK}")
    vcvars = Path(installation, "VC/Auxiliary/Build/vcvars64.bat")
    if not (installation and vcvars.is_file()):
        raise HostError("No Visual Studio has the x64 C++ tools.", _INSTALL_BUILD_TOOLS)
    return vcvars


def _run_vcvars(host: Host, vcvars: Path) -> dict[str, str]:
    """Run vcvars64.bat through `print_vcvars.bat`, and return the environment that it leaves.

    Paths go in as variables and come back as JSON, so that no code page and no quoting rule changes them.
    """
    environment = {
        **host.environment,
        "ROCKWHEEL_SCRIPT": f'"{Path(__file__).with_name("print_vcvars.bat")}"',
        "ROCKWHEEL_VCVARS": str(vcvars),
        "ROCKWHEEL_PYTHON": sys.executable,
        # Its telemetry would leave a PowerShell running, which holds the output pipes open.
        "VSCMD_SKIP_SENDTELEMETRY": "1",
    }
    shell = host.variable("ComSpec") or "cmd.exe"
    # The registry can turn command extensions off and `!` expansion on, so both are set here.
    command = [shell, "/d", "/e:on", "/v:off", "/c", "call", "%ROCKWHEEL_SCRIPT%"]
    result = host.runner.capture(command, env=environment, timeout=300)
    last_line = result.text.rpartition("\n")[2]
    variables: dict[str, str] = json.loads(last_line) if last_line.startswith("{") else {}
    if "VCTOOLSREDISTDIR" not in variables:
        messages = "\n".join(line for line in result.output.splitlines() if line and not line.startswith("{"))
        raise HostError(
            f"{vcvars} failed: {messages or 'it set no VCToolsRedistDir'}",
            "Repair Visual Studio with the Visual Studio Installer.",
        )
    return variables
