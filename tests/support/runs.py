"""Runs rockwheel as its users do."""

import json
import os
import subprocess
import sys
import zipfile
from dataclasses import dataclass
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[2]
COMMAND = [sys.executable, "-m", "rockwheel"]


def environment(**changes):
    """Return the caller's variables, without those that steer a build or announce GitHub Actions."""
    steering = ("GITHUB_", "USE_", "PYTORCH_", "SOURCE_DATE_EPOCH", "MAX_JOBS", "COLUMNS")
    return {name: value for name, value in os.environ.items() if not name.startswith(steering)} | changes


@dataclass
class Run:
    """Holds the output of one command, and picks its JSON report apart."""

    code: int
    stdout: str
    stderr: str

    @property
    def json(self):
        return json.loads(self.stdout)

    @property
    def steps(self):
        return {step["name"]: step["status"] for step in self.json["steps"]}

    @property
    def patches(self):
        return {patch["name"]: patch["status"] for patch in self.json["patches"]}

    @property
    def findings(self):
        document = self.json
        return document.get("findings", []) + [
            f for wheel in document.get("wheels", []) for f in wheel["findings"]
        ]

    @property
    def errors(self):
        return {(each["code"], each["subject"]) for each in self.findings if each["severity"] == "error"}

    @property
    def wheel(self):
        (entry,) = self.json["wheels"]
        return Path(entry["path"])

    @property
    def message(self):
        return " ".join(self.json["error"].values())


def rockwheel(*arguments, code=0, cwd=None, env=None, as_json=True, command=COMMAND):
    """Run a command, and assert that it exits with `code` and no traceback. With None, any code will do."""
    words = [*command, *map(str, arguments)]
    if as_json:
        words.append("--json")
    done = subprocess.run(words, cwd=cwd, env=environment(**env or {}), capture_output=True, timeout=1200)
    run = Run(done.returncode, done.stdout.decode(errors="replace"), done.stderr.decode(errors="replace"))
    assert "Traceback" not in run.stderr, run.stderr
    assert code is None or run.code == code, f"{run.findings if as_json else run.stdout}\n{run.stderr}"
    if as_json:
        assert run.json["ok"] == (run.code == 0)
    return run


def git(folder, *arguments):
    """Run git with a fixed author, and return what it prints."""
    settings = [
        "user.name=Test",
        "user.email=test@invalid",
        "protocol.file.allow=always",
        "core.autocrlf=false",
    ]
    words = ["git", *(word for each in settings for word in ("-c", each)), *map(str, arguments)]
    return subprocess.run(words, cwd=folder, check=True, capture_output=True, text=True).stdout.strip()


def commit(repository, message, files):
    """Write these texts, deleting each file whose text is None. Commit everything and return the hash."""
    for name, text in files.items():
        path = repository / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if text is None:
            path.unlink()
        else:
            path.write_bytes(text.encode())
    git(repository, "add", "--all")
    git(repository, "commit", "-m", message)
    return git(repository, "rev-parse", "HEAD")


def members(wheel):
    """Return the bytes of each file in a wheel, by its name."""
    with zipfile.ZipFile(wheel) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def image_families(wheel):
    """Return the GPU families for which a wheel holds aotriton's images."""
    return {name.split("/")[3] for name in members(wheel) if name.startswith("torch/lib/aotriton.images/")}


def tree_bytes(tree):
    """Return the bytes of every file in a tree, apart from git's and rockwheel's own."""
    files = (path for path in tree.rglob("*") if path.is_file())
    return {
        path.relative_to(tree).as_posix(): path.read_bytes()
        for path in files
        if not {".git", ".rockwheel"} & set(path.relative_to(tree).parts)
    }


@dataclass
class Sample:
    """Edits and builds a copy of the sample, which has its own work and output folders."""

    tree: Path
    work: Path
    out: Path

    @classmethod
    def create(cls, folder):
        from rockwheel.sample.settings import write_sample
        from rockwheel.system.host import Host

        write_sample(Host.here(), folder / "tree")
        return cls(folder / "tree", folder / "work", folder / "out")

    def arguments(self, *extra, imports=False):
        arch = [] if {"--arch", "--pytorch-rocm-arch"} & set(extra) else ["--arch", "gfx1201"]
        folders = ["--sample", self.tree, "--work-dir", self.work, "--output-dir", self.out]
        import_check = [] if imports else ["--no-import-check"]
        return [str(word) for word in ("build", *folders, *arch, *extra, *import_check)]

    def build(self, *extra, imports=False, **how):
        return rockwheel(*self.arguments(*extra, imports=imports), cwd=self.tree.parent, **how)

    def edit(self, name, old, new):
        text = (self.tree / name).read_text(encoding="utf-8")
        assert old in text
        (self.tree / name).write_bytes(text.replace(old, new).encode())

    def append(self, name, text):
        with (self.tree / name).open("ab") as file:
            file.write(text.encode())

    @property
    def published(self):
        return sorted(self.out.rglob("*.whl"))


@dataclass
class WindowsPython:
    """Runs code in a Windows Python, under Wine where that is needed."""

    host: object
    launcher: object
    executable: Path
    sdk_site: Path

    def run(self, wheel, code, folder):
        """Run code with the wheel unpacked into `folder` and the stub SDK beside it."""
        with zipfile.ZipFile(wheel) as archive:
            archive.extractall(folder)
        setup = f"import sys; sys.path[:0] = [{str(folder)!a}, {str(self.sdk_site)!a}]\n"
        command = [
            *self.launcher.prefix,
            self.executable,
            "-I",
            "-B",
            "-X",
            "faulthandler",
            "-c",
            setup + code,
        ]
        return self.host.runner.capture(command, env=self.launcher.environment, timeout=120)
