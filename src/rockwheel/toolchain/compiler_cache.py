"""ccache and sccache: how a build is sent through one, and how many of its compilations it spared."""

import json
import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rockwheel.core.errors import HostError
from rockwheel.system.host import Host

_INSTALL = {"ccache": "Ccache.Ccache", "sccache": "Mozilla.sccache"}
_KEEP_SERVER = {"SCCACHE_IDLE_TIMEOUT": "0"}  # a long link would outlast the server


@dataclass(frozen=True)
class CompilerCache:
    name: str
    program: Path
    caches_kernels: bool = True

    def environment(self, work: Path) -> dict[str, str]:
        """For our compiler launcher. hipcc, with which older trees compile HIP, also reads the second."""
        names = ["ROCKWHEEL_COMPILER_CACHE", *["HIP_CLANG_LAUNCHER"] * self.caches_kernels]
        own = {"CCACHE_BASEDIR": str(work)} if self.name == "ccache" else _KEEP_SERVER
        return dict.fromkeys(names, str(self.program)) | own

    @staticmethod
    def identity(host_tools: str, device_tools: str) -> dict[str, str]:
        """ccache would go by the compiler's time stamp, which every install moves, and miss the device libraries."""
        return {"CCACHE_COMPILERCHECK": f"string:{host_tools}+device:{device_tools}"}

    def counts(self, host: Host) -> Counter[str]:
        """Hits and misses so far. The counters are read, never zeroed: other builds may share them."""
        if self.name == "ccache":
            text = host.runner.capture([self.program, "--print-stats"]).text
            rows = Counter(
                {key: int(count) for key, _, count in (line.partition("\t") for line in text.splitlines())}
            )
            return Counter(
                hits=rows["direct_cache_hit"] + rows["preprocessed_cache_hit"], misses=rows["cache_miss"]
            )
        # Started here, the server is no child of the build and holds none of its pipes.
        host.runner.capture(
            [self.program, "--start-server"], env={**host.environment, **_KEEP_SERVER}, timeout=60
        )
        done = host.runner.capture([self.program, "--show-stats", "--stats-format=json"], timeout=60)
        if done.code:
            raise HostError(f"sccache does not answer: {done.complaint}", "Check its SCCACHE_* settings.")
        stats = json.loads(done.stdout)["stats"]
        return Counter({name: sum(stats[f"cache_{name}"]["counts"].values()) for name in ("hits", "misses")})

    def since(self, host: Host, before: Counter[str]) -> dict[str, Any]:
        counts = self.counts(host) - before
        total = counts["hits"] + counts["misses"]
        rate = round(counts["hits"] / total, 3) if total else None
        return {"name": self.name, "hits": counts["hits"], "misses": counts["misses"], "hit_rate": rate}


def find_compiler_cache(host: Host, name: str) -> CompilerCache:
    program = host.which(name)
    if program is None and host.may_fetch:
        how = f"winget install {_INSTALL[name]}" if host.windows else f"apt-get install {name}"
        raise HostError(f"--use-{name} is given, but {name} is not on PATH.", f"Run `{how}`.")
    if name == "ccache" and program:
        version = re.findall(r"\d+", host.runner.capture([program, "--version"]).text.partition("\n")[0])
        # Earlier ones gave two kernels one __hip_cuid_ on Windows (TheRock#748).
        if tuple(map(int, version)) < (4, 11, 3):
            host.progress.warn(f"{program} is older than 4.11.3, so HIP files are compiled without it.")
            return CompilerCache(name, program, caches_kernels=False)
    return CompilerCache(name, program or Path(name))
