"""Checks what a build record may hold, and how far a rebuild believes one."""

from dataclasses import replace
from pathlib import Path

import pytest

from rockwheel.build.rebuilding import settings
from rockwheel.build.rebuilding.wheels import counterpart
from rockwheel.build.recording.describe import recipe_digest
from rockwheel.build.recording.missing import missing_inputs
from rockwheel.build.recording.public import is_fetchable, public_address, public_variables
from rockwheel.config.recipes import load_recipes
from rockwheel.config.settings import Settings
from rockwheel.formats.wheels.build_record import Dependency, RecordedPatch, Source
from rockwheel.release.hotfix import Repin
from rockwheel.release.relabel import relabel_wheel
from rockwheel.toolchain import conda
from support.build_records import COMMIT, build_record, wheel_with
from support.runs import rockwheel
from support.wheels import make_wheel, write_tree


@pytest.mark.parametrize("value", ["ON", "3.5", "/O2 /DNDEBUG", "-O3 -DLEVEL=2", "+20260701091700", ""])
def test_a_harmless_value_is_recorded(value):
    assert public_variables({"NAME": value}) == {"NAME": value}


@pytest.mark.parametrize(
    "value",
    [
        "hunter2",
        "-DKEY=hunter2",
        "C:\\src",
        "C:/src",
        "/usr/include",
        "-I/usr",
        "/O2 lib/x64",
        "https://github.com/a/b",
    ],
)
def test_a_secret_a_path_or_an_address_is_masked(value):
    assert public_variables({"NAME": value}) == {"NAME": "****"}


def test_job_counts_and_caches_are_left_out():
    assert public_variables({"MAX_JOBS": "4", "CCACHE_DIR": "tmp", "https_proxy": "on"}) == {}


@pytest.mark.parametrize(
    ("address", "recorded"),
    [
        ("https://me:token@github.com/ROCm/pytorch.git", "https://github.com/ROCm/pytorch"),
        ("git@github.com:ROCm/pytorch.git", "https://github.com/ROCm/pytorch"),
        ("ssh://git@example.com/team/pytorch", "ssh://git@example.com/team/pytorch"),
        ("git@example.com:team/pytorch.git", "git@example.com:team/pytorch.git"),
        ("https://example.com/s3cr3t/pytorch.git?key=s3cr3t", "https://example.com/****/pytorch.git"),
        *((local, None) for local in ("/src/pytorch", "C:/src/pytorch", "../pytorch", "file:///src/pytorch")),
        *(
            (odd, None)
            for odd in ("ext::program", "--help", "ssh://-option/pytorch", "helper://host/pytorch")
        ),
    ],
)
def test_a_repository_is_recorded_and_fetched_only_by_a_plain_network_address(address, recorded):
    assert public_address(address) == recorded
    assert is_fetchable(address) == (address == recorded)


def test_a_recipes_digest_covers_what_changes_the_wheel_and_no_secret_or_place():
    torch = load_recipes()["torch"]

    def digest(**changes):
        return recipe_digest(torch.model_copy(update=changes))

    assert digest(source=Path("tree"), patch_dirs=(Path("patches"),), smoke=()) == digest()
    assert digest(environment={"KEY": "first-secret"}) == digest(environment={"KEY": "other-secret"})
    assert (
        len(
            {digest(), digest(preloads=()), digest(environment={"A": "ON"}), digest(environment={"A": "OFF"})}
        )
        == 4
    )


def test_a_record_sets_only_variables_and_allowances_that_a_build_would_have_recorded(host, monkeypatch):
    monkeypatch.setattr(settings, "_choose_python", lambda *arguments: "3.12")
    variables = {
        "USE_X": "ON",
        "CC": "/usr/bin/other",
        "PIP_NO_INDEX": "1",
        "A=B": "ON",
        "KEY": "****",
        "MINE": "****",
    }
    record = build_record(variables=variables, allowed=("feature-dropped:USE_X", "missing-dll:*"))
    users = Settings(env={"MINE": "my-value", "OTHER": "ON"})
    chosen = settings.recorded_settings(
        record, None, users, host.with_variables({"KEY": "the-callers-secret"})
    )
    assert chosen.env == {"USE_X": "ON", "MINE": "my-value"}
    assert [allow.code for allow in chosen.allow] == ["feature-dropped"]


def test_only_an_input_that_can_change_the_wheel_is_missing():
    recorded = build_record(variables={"KEY": "****"})
    elsewhere = replace(
        recorded,
        source=Source(None, COMMIT),
        patches=(*recorded.patches, RecordedPatch("upstream-has-it", "present")),
        variables={"KEY": "ON"},
    )
    assert missing_inputs(recorded, elsewhere) == []
    other = replace(
        elsewhere, sdk="7.15.0", rockwheel="9", build_requirements={"cmake": "4.4.1"}, variables={}
    )
    assert [(each.kind, each.name) for each in missing_inputs(recorded, other)] == [
        ("sdk", ""),
        ("tool", "rockwheel"),
        ("requirement", "cmake"),
        ("variable", "KEY"),
    ]


def test_a_companion_that_the_index_repinned_gets_the_same_label(tmp_path):
    version = "2.14.0+rocm7.14.0.stable"
    built = make_wheel(
        tmp_path, {}, name="torchvision", version="0.29+rocm7.14.0.stable", requires=[f"torch=={version}"]
    )
    hotfix = Path(f"torch-{version}.post3-cp312-cp312-win_amd64.whl")
    (tmp_path / "index").mkdir()
    served = relabel_wheel(built, tmp_path / "index", Repin(built, [hotfix]))
    record = build_record(dependencies=(Dependency("torch", version),))
    assert counterpart(served, record, [built], tmp_path).read_bytes() == served.read_bytes()


def test_rebuild_says_what_it_cannot_get_and_fetches_nothing_from_a_records_folder(tmp_path):
    def message(wheel, *flags, code):
        return rockwheel("rebuild", wheel, *flags, cwd=tmp_path, code=code).message

    assert "has no build record" in message(make_wheel(tmp_path, {}), code=2)
    assert "--recipe" in message(wheel_with(tmp_path, build_record(project="mine")), code=3)
    wheel = wheel_with(tmp_path, build_record(source=Source(str(tmp_path), COMMIT)))
    assert "no repository that can be fetched" in message(wheel, code=3)
    assert "takes no --until" in message(wheel, "--until", "configure", code=2)
    assert rockwheel("rebuild", wheel, "--dry-run").json["rebuild"]["record"]["source"]["commit"] == COMMIT


def test_a_cached_tool_of_another_version_than_its_pin_is_fetched_again(host, tmp_path, monkeypatch):
    fetched = []

    async def install(host, prefix, specs, for_windows):
        fetched.extend(specs)
        write_tree(prefix, {f"conda-meta/{specs[0].replace(' ==', '-')}-h0.json": ""})

    monkeypatch.setattr(conda, "_install", install)
    for version in ("22.1.0", "22.1.0", "22.1.1"):
        prefix = conda.conda_prefix(replace(host, cache=tmp_path), "llvm", [f"clang =={version}"])
    assert fetched == ["clang ==22.1.0", "clang ==22.1.1"]
    assert [file.name for file in prefix.glob("conda-meta/*")] == ["clang-22.1.1-h0.json"]
