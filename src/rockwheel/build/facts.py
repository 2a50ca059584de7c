"""What a job's steps measure and learn. The field names are the keys of the JSON report."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class CompileTime:
    file: str
    target: str
    seconds: float


@dataclass(frozen=True)
class TargetTime:
    name: str
    seconds: float
    share: float


@dataclass(frozen=True)
class Timings:
    """Where ninja's time went. Commands run side by side, so the sum exceeds the step's own time."""

    seconds: float
    compiles: int
    slowest: list[CompileTime]
    targets: list[TargetTime]


@dataclass(frozen=True)
class CacheUse:
    """How many of a build's compiles ccache or sccache spared."""

    name: str
    hits: int
    misses: int
    hit_rate: float | None


@dataclass
class BuildFacts:
    """How a wheel was built. The facts are stored with the wheel, so a reused wheel reports them too."""

    uncommitted_changes: bool | None = None
    """None if the checkout is not a git repository."""
    compiler: str | None = None
    features: dict[str, bool] = field(default_factory=dict)
    """The recipe's features, as CMake decided them."""
    compiler_cache: CacheUse | None = None
    timings: Timings | None = None


@dataclass(frozen=True)
class Installed:
    """What --install did to an environment."""

    python: str
    written: int
    removed: int
    pip_command: str | None
    """The command that installs the wheel's requirements, if the environment lacks any."""
