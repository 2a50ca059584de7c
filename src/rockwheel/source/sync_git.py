"""What a build asks git about a checkout, and what git answers in its copy."""

from collections.abc import Iterable
from pathlib import Path

from rockwheel.core.errors import ToolError
from rockwheel.source.clone import our_changes, uncommitted_files
from rockwheel.system.files import remove, sha256, write_if_changed
from rockwheel.system.git import Git
from rockwheel.system.host import Host


def mirror_commit(host: Host, checkout: Path, copy: Path, commit: str | None) -> None:
    """PyTorch asks git for its commit. The copy answers from a repository that only borrows objects."""
    folder = copy / ".git"
    if not commit:
        remove(folder)
    elif not (folder / "HEAD").is_file() or (folder / "HEAD").read_bytes() != f"{commit}\n".encode():
        common = checkout / Git(host.runner, checkout).run("rev-parse", "--git-common-dir")
        (folder / "refs").mkdir(parents=True, exist_ok=True)
        write_if_changed(folder / "objects/info/alternates", f"{(common / 'objects').as_posix()}\n".encode())
        write_if_changed(folder / "shallow", f"{commit}\n".encode())
        write_if_changed(folder / "HEAD", f"{commit}\n".encode())


def has_uncommitted_changes(host: Host, checkout: Path, ours: Iterable[Path]) -> bool | None:
    """None if git cannot tell. New files count, since they are built too; what `checkout` wrote does not."""
    excluded = [f":(exclude,literal){name}" for name in inside(checkout, ours)]
    written = our_changes(checkout)
    try:
        return any(
            not (checkout / name).is_file() or name not in written or written[name] != sha256(checkout / name)
            for name in uncommitted_files(host, checkout, *excluded)
        )
    except ToolError:
        return None


def inside(checkout: Path, folders: Iterable[Path]) -> list[str]:
    """Those of the folders that lie in the checkout, by their names there."""
    top = checkout.resolve()
    return [path.relative_to(top).as_posix() for path in map(Path.resolve, folders) if top in path.parents]
