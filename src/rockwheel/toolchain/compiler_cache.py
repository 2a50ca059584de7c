"""Sends a build's compiles through ccache or sccache, and counts how many of them the cache answered."""

import json
import re
from dataclasses import dataclass
from pathlib import Path

from rockwheel.core.errors import HostError
from rockwheel.system.host import Host

_WINGET_PACKAGES = {"ccache": "Ccache.Ccache", "sccache": "Mozilla.sccache"}
# Without this, the server would stop itself during a long link.
_KEEP_SCCACHE_RUNNING = {"SCCACHE_IDLE_TIMEOUT": "0"}
# On Windows, an older ccache gives two kernels the same __hip_cuid_ (TheRock#748).
_OLDEST_CCACHE_FOR_KERNELS = (4, 11, 3)


@dataclass(frozen=True)
class CacheCounts:
    """Holds a cache's running totals, which every build that uses the cache adds to."""

    hits: int = 0
    misses: int = 0


@dataclass(frozen=True)
class CacheUse:
    """Says how many of one build's compiles the cache answered."""

    name: str
    hits: int
    misses: int
    hit_rate: float | None
    """The rate is None if the build compiled nothing."""


@dataclass(frozen=True)
class CompilerCache:
    """Describes the ccache or sccache that a build uses."""

    name: str
    program: Path
    caches_kernels: bool = True

    def environment(self, work: Path) -> dict[str, str]:
        """Return the variables that send the compiles in this work folder through the cache."""
        variables = {"ROCKWHEEL_COMPILER_CACHE": str(self.program)}
        if self.caches_kernels:
            # Both rockwheel's compiler launcher and hipcc, which older trees use, read this.
            variables["HIP_CLANG_LAUNCHER"] = str(self.program)
        # Direct mode is off in both caches, since it misses a new header that hides an older one.
        if self.name == "ccache":
            variables["CCACHE_BASEDIR"] = str(work)
            variables["CCACHE_NODIRECT"] = "1"
        else:
            variables["SCCACHE_DIRECT"] = "false"
            variables.update(_KEEP_SCCACHE_RUNNING)
        return variables

    @staticmethod
    def identity(host_tools: str, device_tools: str) -> dict[str, str]:
        """Return the variable that makes ccache identify the compiler by these two digests.

        By default it uses the compiler's time stamp, which every install changes, and which does not
        cover the GPU's device libraries.
        """
        return {"CCACHE_COMPILERCHECK": f"string:{host_tools}+device:{device_tools}"}

    def counts(self, host: Host) -> CacheCounts:
        """Read the cache's totals. They are never reset, since other builds may share them."""
        if self.name == "ccache":
            return self._ccache_counts(host)
        return self._sccache_counts(host)

    def use_since(self, host: Host, before: CacheCounts) -> CacheUse:
        """Return the hits and misses since `before` was read."""
        now = self.counts(host)
        # Someone else may have reset the totals in between.
        hits = max(0, now.hits - before.hits)
        misses = max(0, now.misses - before.misses)
        hit_rate = round(hits / (hits + misses), 3) if hits or misses else None
        return CacheUse(self.name, hits, misses, hit_rate)

    def _ccache_counts(self, host: Host) -> CacheCounts:
        totals = {}
        for line in host.runner.capture([self.program, "--print-stats"]).text.splitlines():
            name, _, count = line.partition("\t")
            totals[name] = int(count)
        hits = totals.get("direct_cache_hit", 0) + totals.get("preprocessed_cache_hit", 0)
        return CacheCounts(hits, totals.get("cache_miss", 0))

    def _sccache_counts(self, host: Host) -> CacheCounts:
        """Start sccache's server if need be, and return the hits and misses that it has counted."""
        # A server that the build's first compile started would hold the build's pipes open.
        server_environment = {**host.environment, **_KEEP_SCCACHE_RUNNING}
        host.runner.capture([self.program, "--start-server"], env=server_environment, timeout=60)
        result = host.runner.capture([self.program, "--show-stats", "--stats-format=json"], timeout=60)
        if result.code:
            raise HostError(
                f"sccache does not answer: {result.complaint}", "Check the SCCACHE_* environment variables."
            )
        stats = json.loads(result.stdout)["stats"]
        return CacheCounts(
            hits=sum(stats["cache_hits"]["counts"].values()),
            misses=sum(stats["cache_misses"]["counts"].values()),
        )


def find_compiler_cache(host: Host, name: str) -> CompilerCache:
    """Find `ccache` or `sccache` on PATH. A dry run accepts one that is not installed."""
    program = host.which(name)
    if program is None:
        if not host.may_fetch:
            return CompilerCache(name, Path(name))
        install = f"winget install {_WINGET_PACKAGES[name]}" if host.windows else f"apt-get install {name}"
        raise HostError(f"--use-{name} is given, but {name} is not on PATH.", f"Run `{install}`.")
    if name == "ccache" and _version(host, program) < _OLDEST_CCACHE_FOR_KERNELS:
        oldest = ".".join(map(str, _OLDEST_CCACHE_FOR_KERNELS))
        host.progress.warn(f"{program} is older than {oldest}, so HIP files are compiled without it.")
        return CompilerCache(name, program, caches_kernels=False)
    return CompilerCache(name, program)


def _version(host: Host, program: Path) -> tuple[int, ...]:
    first_line = host.runner.capture([program, "--version"]).text.partition("\n")[0]
    return tuple(int(number) for number in re.findall(r"\d+", first_line))
