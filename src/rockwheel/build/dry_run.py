"""Describes what a plan would do. It writes nothing."""

import shlex
from collections.abc import Mapping
from typing import Any

from rockwheel.build.job import Job
from rockwheel.build.plan import Plan
from rockwheel.build.run_plan import job_identity
from rockwheel.build.venv import build_venv, install_commands
from rockwheel.core.report import Report
from rockwheel.core.secrets import mask_environment
from rockwheel.pytorch.hipify import hipify_command
from rockwheel.toolchain.install_rocm import install_command


def describe_plan(plan: Plan, settings: Mapping[str, Any]) -> Report:
    jobs = [_describe(job, plan) for job in plan.preview()]
    checked = [each.patched for each in plan.projects]
    return Report(
        error=next((each.error for each in checked if each.error), None),
        patches=tuple(result for each in checked for result in each.results),
        details={"settings": settings, "plan": jobs},
    )


def _describe(job: Job, plan: Plan) -> dict[str, Any]:
    venv = build_venv(job.work, plan.host)
    hipify = job.recipe.hipify
    commands = [
        *([install_command(plan.settings)] if plan.settings.install_rocm else []),
        *([hipify_command(hipify)] if hipify and (job.checkout / hipify.script).is_file() else []),
        [str(job.toolchain.build_python), "-m", "venv", "--without-pip", str(venv.folder)],
        *(["uv", "pip", *arguments] for arguments in install_commands(job, venv)),
    ]
    return {
        **job_identity(job),
        "source": str(job.checkout),
        "version": job.version,
        "targets": job.arch.targets,
        "tag": job.toolchain.python.tag,
        "backend": job.backend.name,
        "config_settings": job.config_settings,
        "install_rule_check": job.backend.has_install_rules,
        "flash_attention": job.flash_attention,
        "stage": [
            {"path": each.file.path, "when": each.file.when, "sources": each.sources}
            for each in job.staged
            if each.sources or not each.file.optional
        ],
        "built_against": [wheel.name for wheel in job.siblings] if job.recipe.needs else [],
        "required": job.required,
        "commands": [shlex.join(command) for command in commands],
        "environment": mask_environment(job.environment.whole),
        "copy": str(job.source),
        "work_dir": str(job.work),
        "output_dir": str(job.output),
        "install": str(job.goal.install.python) if job.goal.install else None,
    }
