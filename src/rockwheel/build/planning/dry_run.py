"""Describes what a plan would do. It writes nothing."""

import shlex
from collections.abc import Mapping
from typing import Any

from rockwheel.build.planning.job import Job
from rockwheel.build.planning.plan import Plan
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
    project, layout = job.project, job.layout
    hipify = project.recipe.hipify
    commands = [
        *([install_command(plan.settings)] if plan.settings.install_rocm else []),
        *([hipify_command(hipify)] if hipify and (project.source / hipify.script).is_file() else []),
        [str(job.toolchain.build_python), "-m", "venv", "--without-pip", str(layout.venv(plan.host).folder)],
        *(["uv", "pip", *arguments] for arguments in job.requirements.installs(project.source)),
    ]
    return {
        **job.identity(),
        "source": str(project.source),
        "version": job.version,
        "targets": job.arch.targets,
        "tag": job.toolchain.python.tag,
        "backend": project.backend.name,
        "config_settings": job.call.config_settings,
        "install_rule_check": project.backend.has_install_rules,
        "flash_attention": job.payload.flash_attention,
        "stage": [
            {"path": each.file.path, "when": each.file.when, "sources": each.sources}
            for each in job.payload.files
            if each.sources or not each.file.optional
        ],
        "built_against": [wheel.name for wheel in job.requirements.wheels],
        "required": job.payload.required,
        "commands": [shlex.join(command) for command in commands],
        "environment": mask_environment(job.call.environment.whole),
        "copy": str(layout.source),
        "work_dir": str(layout.work),
        "output_dir": str(job.output),
        "install": str(job.goal.install.python) if job.goal.install else None,
    }
