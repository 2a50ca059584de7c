"""A pinned plan holds the user's settings unchanged, and none of the user's secrets."""

import pytest

from rockwheel.build.nightly import pinned_jobs
from rockwheel.build.nightly.matrix import matrix
from rockwheel.config.settings import Settings
from rockwheel.core.errors import UsageError
from rockwheel.core.secrets import forget_secrets, remember_secrets
from rockwheel.system.text import read_model

COMMIT = "a" * 40


@pytest.fixture
def pin(host, tmp_path, monkeypatch):
    """Pin a plan for one job, and return the job and its settings. Full hashes need no repository."""
    monkeypatch.setattr(pinned_jobs, "_newest_sdk", lambda *_: "7.14.0")

    def pin(url="repository", **values):
        settings = Settings(source=f"torch={url}@HEAD", ref=COMMIT, arch="gfx1201", **values)
        (job,) = pinned_jobs.pin_jobs(settings, host, matrix(settings, host), tmp_path / "plan")
        return job, read_model(tmp_path / f"plan/{job.name}.toml", Settings)

    yield pin
    forget_secrets()


def test_last_nights_plan_cannot_lend_its_version_to_the_next(pin, tmp_path):
    with pytest.raises(UsageError, match="earlier plan"):
        pin(version_suffix="+20260701091700.rocm7.14.0")
    assert not (tmp_path / "plan").exists()


def test_no_setting_is_masked(pin):
    variables = {"CACHE_KEY": "gfx1201", "CXXFLAGS": "-O2 -DNDEBUG"}
    remember_secrets({"PASSWORD": "builder"})
    job, settings = pin("ssh://builder@host.invalid/pytorch", env=variables)
    assert (settings.arch, settings.env) == (("gfx1201",), variables)
    assert settings.source == (f"torch=ssh://builder@host.invalid/pytorch@{COMMIT}",)
    assert job.repo == "ssh://builder@host.invalid/pytorch"


def test_logins_and_queries_stay_out_and_the_addresses_stay_whole(pin, tmp_path):
    url, address = "https://me:hunter2@host.invalid/git/fork?auth=hunter2", "https://host.invalid/git/fork"
    job, settings = pin(url, cherry_pick=f"{url}@{COMMIT}", aotriton=url)
    assert [file for file in (tmp_path / "plan").iterdir() if "hunter2" in file.read_text()] == []
    assert (settings.source, settings.aotriton) == ((f"torch={address}@{COMMIT}",), address)
    assert (settings.cherry_pick, job.repo) == ((f"{address}@{COMMIT}",), address)


@pytest.mark.parametrize("setting", ["url", "cherry_pick", "aotriton"])
def test_an_address_whose_path_may_hold_a_token_is_not_written(pin, tmp_path, setting):
    address = "https://host.invalid/hunter2/fork"
    with pytest.raises(UsageError, match="may hold a secret") as refusal:
        pin(**{setting: f"{address}@{COMMIT}" if setting == "cherry_pick" else address})
    assert "hunter2" not in refusal.value.message
    assert not (tmp_path / "plan").exists()


def test_a_variable_that_may_be_secret_is_neither_written_nor_dropped(pin, tmp_path):
    with pytest.raises(UsageError, match="the value of HARMLESS in"):
        pin(env={"HARMLESS": "swordfish", "USE_X": "1"})
    assert not (tmp_path / "plan").exists()
