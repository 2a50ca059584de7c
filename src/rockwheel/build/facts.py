"""Defines what a job's steps measure and learn. The field names are the keys of the JSON report."""

from dataclasses import dataclass, field

from rockwheel.toolchain.compiler_cache import CacheUse


@dataclass(frozen=True)
class CompileTime:
    """Says how long one source file of a CMake target took to compile."""

    file: str
    target: str
    seconds: float


@dataclass(frozen=True)
class TargetTime:
    """Says how long all commands of a CMake target took, and what share of the whole that is."""

    name: str
    seconds: float
    share: float


@dataclass(frozen=True)
class Timings:
    """Says where ninja's time went. Commands run side by side, so the sum exceeds the step's own time."""

    seconds: float
    compiles: int
    slowest: list[CompileTime]
    targets: list[TargetTime]


@dataclass(frozen=True)
class ShardShare:
    """Says how many of a job's objects were the share of a shard, such as `2/8`."""

    name: str
    objects: int
    all_objects: int


@dataclass
class BuildFacts:
    """Describes how a wheel was built. The facts are stored with it, so a reused wheel reports them too."""

    uncommitted_changes: bool | None = None
    """This is None if the checkout is not a git repository."""
    compiler: str | None = None
    features: dict[str, bool] = field(default_factory=dict)
    """These are the recipe's features, as CMake decided them."""
    compiler_cache: CacheUse | None = None
    timings: Timings | None = None
    shard: ShardShare | None = None


@dataclass(frozen=True)
class Installed:
    """Says how many files --install wrote and removed in the environment of a Python."""

    python: str
    written: int
    removed: int
    pip_command: str | None
    """This command installs the wheel's requirements. It is None if the environment lacks none."""
