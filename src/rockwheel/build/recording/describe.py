"""Fills in a job's build record, as the steps learn more of its inputs.

What the plan knows is cheap to describe, since a build with no change needs it too. The tools are described in
the stage step, and the pack step completes the record.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from importlib.metadata import PackageNotFoundError, version
from pathlib import PureWindowsPath

from packaging.utils import canonicalize_name

from rockwheel.build.job_run import JobRun
from rockwheel.build.planning.job import Job
from rockwheel.build.recording.dlls import built_dlls, supplied_dlls
from rockwheel.build.recording.missing import missing_inputs, refusal
from rockwheel.build.recording.public import is_fetchable, public_address, public_value, public_variables
from rockwheel.build.recording.source import describe_patches, describe_source
from rockwheel.build.recording.uncommitted import untracked_files_in_use
from rockwheel.build.work_folder.venv import installed_requirements
from rockwheel.config.recipe_schema import Recipe
from rockwheel.core.findings import Finding
from rockwheel.core.secrets import MASK, mask_document
from rockwheel.formats.wheels.build_record import BuildRecord, Dependency, RecordedSettings, read_build_record
from rockwheel.formats.wheels.packing import PACKER, Member
from rockwheel.source.sync_git import git_status
from rockwheel.system.host import Host
from rockwheel.system.snapshot import GIT_EXCLUDE_FILE, fingerprint
from rockwheel.toolchain.llvm import identify_compiler

_MOST_UNCOMMITTED_FILES = 20
# These keys of a recipe can change a wheel. Its patches and dependencies are recorded one by one.
_KEYS_THAT_CHANGE_A_WHEEL = {
    "version_file",
    "version_suffix_variable",
    "rocm",
    "hipify",
    "lint",
    "stage",
    "preloads",
    "requirements",
    "build_requires",
    "download",
    "cmake_variables",
    "setuptools_cmake_dir",
    "images",
}
_FIELD = re.compile(r"(\{\w+\})")


def planned_record(job: Job, host: Host) -> BuildRecord:
    """Return the part of a job's record that is known before anything is built."""
    recipe = job.project.recipe
    variables = {**job.call.environment.passed, **job.settings.env}
    for download in recipe.download:
        if download.given_by and host.variable(download.given_by):
            variables[download.given_by] = MASK  # It names the user's own copy of the download.
    return BuildRecord(
        project=recipe.name,
        version=job.version,
        source=describe_source(host, job.project),
        sdk=job.toolchain.sdk.version if recipe.rocm else "",
        settings=_describe_settings(job),
        rockwheel=_own_version(),
        recipe_digest=recipe_digest(recipe),
        patches=tuple(describe_patches(host, job.project)),
        dependencies=tuple(_describe_dependencies(job)),
        variables=public_variables(variables, recipe.version_suffix_variable),
        extension=job.project.extension is not None,
    )


def _own_version() -> str:
    try:
        return version("rockwheel")
    except PackageNotFoundError:  # build_prod_wheels.py also runs from a checkout that is not installed.
        return "unknown"


def recipe_digest(recipe: Recipe) -> str:
    """Return a hash of what a recipe puts into a wheel. A value that may be secret stays out even of the hash."""
    tables = (recipe.environment, recipe.default_environment, recipe.cmake_defines, recipe.config_settings)
    variables = [{name: _public_template(text) for name, text in table.items()} for table in tables]
    keys = recipe.model_dump(include=_KEYS_THAT_CHANGE_A_WHEEL, exclude_defaults=True)
    for staged in keys.get("stage", ()):
        staged.pop("sources", None)  # These may be paths, and the record has the hash of each DLL.
    return fingerprint([mask_document(keys), variables])


def _public_template(template: str) -> list[str]:
    return [part if _FIELD.fullmatch(part) else public_value(part) for part in _FIELD.split(template)]


def _describe_settings(job: Job) -> RecordedSettings:
    """Return the settings in a form that does not depend on how the user spelled them."""
    settings, python = job.settings, job.toolchain.python
    is_labelled_by_rockwheel = job.version is not None or job.project.extension is not None
    # A project such as triton gets no build number, and must keep its bytes in a hotfix as it does its name.
    uses_build_number = is_labelled_by_rockwheel or job.project.recipe.uses_field("build_number")
    aotriton = aotriton_sha256 = None
    if job.payload.aotriton:
        address = public_address(settings.aotriton or "")
        aotriton = address if is_fetchable(address) else MASK
        aotriton_sha256 = settings.aotriton_sha256 if address else None
    return RecordedSettings(
        targets=job.arch.targets if job.project.recipe.rocm else (),
        python=python.version + ("t" if python.free_threaded else ""),
        source_date_epoch=job.wheel.epoch,
        version_suffix=settings.version_suffix if is_labelled_by_rockwheel else None,
        version_label=settings.version_label,
        commit_in_version=settings.release_type in ("dev", "dev-bkc") and is_labelled_by_rockwheel,
        build_number=settings.pytorch_build_number if uses_build_number else 1,
        flash_attention=job.payload.flash_attention,
        aotriton=aotriton,
        aotriton_sha256=aotriton_sha256,
        debug=settings.debug,
    )


def _describe_dependencies(job: Job) -> Iterator[Dependency]:
    """Yield each wheel that the job's wheel depends on. One that it is compiled against also has its commit."""
    for name, wheel_version in sorted(job.dependency_versions.items()):
        commit = None
        for wheel in job.requirements.wheels:
            if canonicalize_name(wheel.name.partition("-")[0]) == canonicalize_name(name):
                record = read_build_record(wheel)
                commit = record.source.commit if record else None
        yield Dependency(name, wheel_version, commit)


def note_tree(run: JobRun) -> None:
    """Identify a tree that has no commit by its content. The copy must be up to date."""
    assert run.record
    if not run.job.project.commit:
        digest = run.state.source.digest(lambda name: not name.endswith(GIT_EXCLUDE_FILE))
        run.record = replace(run.record, source=replace(run.record.source, tree_digest=digest))


def note_tools(run: JobRun, staged: Mapping[str, str]) -> None:
    """Add the tools, the staged DLLs and the edited files. Stop a rebuild that lacks one of its recorded inputs.

    `staged` has the SHA-256 of each file that has been staged so far.
    """
    job, facts = run.job, run.outcome.facts
    assert run.record
    tools = _describe_machine(job, run.host)
    if job.project.recipe.rocm:
        compiler = identify_compiler(run.host, job.toolchain.llvm)
        facts.compiler = compiler.version
        tools["compiler"] = str(compiler)
    status = git_status(run.host, job.project.source, job.foreign_folders) if job.project.commit else None
    if status:
        facts.uncommitted_changes = bool(status.edited or status.new)
    run.record = replace(
        _with_uncommitted_files(run.record, status.edited if status else ()),
        tools=dict(sorted(tools.items())),
        build_requirements=installed_requirements(job.requirements, job.toolchain, job.call, run.host),
        staged_dlls=supplied_dlls(job, run.host, staged),
    )
    rebuild = job.goal.rebuild
    if rebuild and not rebuild.anyway:
        missing = missing_inputs(rebuild.record, run.record)
        if missing:
            raise refusal(missing)


def _describe_machine(job: Job, host: Host) -> dict[str, str]:
    """Return the versions of those tools that need not be run to tell them."""
    variables = job.toolchain.environment
    windows_sdk = re.search(r"[\\/](10\.[\d.]+)[\\/]+ucrt", variables.get("INCLUDE", ""))
    tools = {
        "compression": PACKER,
        "host": "Windows" if host.windows else "cross",
        "msvc": variables.get("VCTOOLSVERSION"),
        "python": job.toolchain.python.full_version,
        "windows-sdk": windows_sdk[1] if windows_sdk else None,
    }
    return {name: text for name, text in tools.items() if text}


def complete_record(run: JobRun, wheel_version: str, members: Sequence[Member]) -> BuildRecord:
    """Add what only the finished build shows, and return the record that goes into the wheel.

    A rebuild that had every input keeps the original's record. The new one would differ from that only in
    where the inputs were found.
    """
    job, record = run.job, run.record
    assert record
    if job.project.commit and not record.source.uncommitted_files:
        used_files = untracked_files_in_use(run, members)
        record = _with_uncommitted_files(record, used_files)
        if used_files:
            run.outcome.facts.uncommitted_changes = True
    supplied = record.staged_dlls or ()
    other_paths = {member.name for member in members} - {dll.path for dll in supplied}
    run.record = replace(
        record,
        version=wheel_version,
        staged_dlls=(*supplied, *built_dlls(job, run.host, other_paths)),
        allowed=_allowed_findings(run.allowed_findings),
    )
    original = job.goal.rebuild.record if job.goal.rebuild else None
    if original and original.version == wheel_version and not missing_inputs(original, run.record):
        run.record = original
    return run.record


def _allowed_findings(findings: Sequence[Finding]) -> tuple[str, ...]:
    """Spell each allowed finding as --allow takes it, with a wildcard in place of an absolute path."""
    allowances = set()
    for finding in findings:
        if finding.allowed:
            subject = "*" if PureWindowsPath(finding.subject).anchor else finding.subject
            allowances.add(f"{finding.code}:{subject}")
    return tuple(sorted(allowances))


def _with_uncommitted_files(record: BuildRecord, names: Sequence[str]) -> BuildRecord:
    # A file's name need not be valid Unicode.
    shown = tuple(name.encode(errors="replace").decode() for name in names[:_MOST_UNCOMMITTED_FILES])
    return replace(record, source=replace(record.source, uncommitted_files=shown))
