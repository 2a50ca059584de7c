import hashlib
import io
import os
import tarfile
import threading
from dataclasses import replace

import pytest

from rockwheel.core.errors import HostError, UsageError
from rockwheel.system import download
from rockwheel.system.download import fetch_archive
from support.servers import Quiet, serving

PAYLOAD = os.urandom(400_000)


def archive(name="top/bin/tool"):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as tar:
        entry = tarfile.TarInfo(name)
        entry.size = len(PAYLOAD)
        tar.addfile(entry, io.BytesIO(PAYLOAD))
    return buffer.getvalue()


ARCHIVE = archive()
DIGEST = hashlib.sha256(ARCHIVE).hexdigest()


@pytest.fixture
def own(host, tmp_path, monkeypatch):
    monkeypatch.setattr(download, "PAUSES", (0, 0))
    monkeypatch.setattr(download, "SECONDS_OF_SILENCE", 1)
    return replace(host, cache=tmp_path / "cache")


def flaky(faults, starts, ranges=True):
    """Serves ARCHIVE, going wrong in each of these ways in turn."""

    class Handler(Quiet):
        def do_GET(self):
            start = int(self.headers.get("Range", "bytes=0-")[6:-1]) * ranges
            starts.append(start)
            fault = faults.pop(0) if faults else None
            if fault == "busy":
                return self.send_error(503)
            self.send_response(206 if start else 200)
            self.send_header("Content-Length", str(len(ARCHIVE) - start))
            self.end_headers()
            self.wfile.write(ARCHIVE[start : start + 140_000] if fault else ARCHIVE[start:])
            if fault == "stall":
                threading.Event().wait(3)

    return Handler


@pytest.mark.parametrize("ranges", [True, False])
def test_a_cut_slow_or_busy_download_is_resumed_and_then_cached(own, tmp_path, ranges):
    starts = []
    with serving(tmp_path, flaky(["cut", "busy", "stall"] if ranges else ["cut"], starts, ranges)) as url:
        folder = fetch_archive(own, f"{url}/a.tar.gz", DIGEST)
    assert (folder / "bin/tool").read_bytes() == PAYLOAD
    assert (starts[-1] > 200_000) == ranges
    assert fetch_archive(own, f"{url}/a.tar.gz", DIGEST) == folder  # the server is gone


def test_a_later_run_resumes_where_a_failed_one_stopped(own, tmp_path):
    starts = []
    with serving(tmp_path, flaky(["cut", "busy", "busy"], starts)) as url:
        with pytest.raises(HostError, match="HTTP 503"):
            fetch_archive(own, f"{url}/a.tar.gz", DIGEST)
        assert (fetch_archive(own, f"{url}/a.tar.gz", DIGEST) / "bin/tool").read_bytes() == PAYLOAD
    assert starts[-1] > 0


def test_a_wrong_hash_is_refused_whether_given_or_published(own, tmp_path):
    (tmp_path / "a.tar.gz").write_bytes(ARCHIVE)
    (tmp_path / "a.tar.gz.sha256").write_text("0" * 64 + "  a.tar.gz\n")
    with serving(tmp_path) as url:
        for given in ("1" * 64, None):
            with pytest.raises(HostError, match=DIGEST):
                fetch_archive(own, f"{url}/a.tar.gz", given)
        (tmp_path / "a.tar.gz.sha256").write_text(DIGEST)
        assert (fetch_archive(own, f"{url}/a.tar.gz") / "bin/tool").is_file()


@pytest.mark.parametrize("filters", [True, False])
def test_errors_name_the_cause_and_no_password(own, tmp_path, monkeypatch, filters):
    if not filters:
        monkeypatch.delattr(tarfile, "data_filter", raising=False)
    (tmp_path / "page").write_text("<html>")
    (tmp_path / "climbs").write_bytes(archive("../../outside"))
    with serving(tmp_path) as url:
        with pytest.raises(HostError, match="HTTP 404") as caught:
            fetch_archive(own, url.replace("//", "//me:hunter2@") + "/absent")
        for name in ("page", "climbs"):
            with pytest.raises(UsageError, match="not a valid tar or zip"):
                fetch_archive(own, f"{url}/{name}")
    assert "hunter2" not in caught.value.message
    with pytest.raises(HostError, match="ConnectionError"):
        fetch_archive(own, f"{url}/page")


def test_a_published_hash_is_not_passed_over_because_the_server_was_busy(own, tmp_path):
    (tmp_path / "a.tar.gz").write_bytes(ARCHIVE)
    (tmp_path / "a.tar.gz.sha256").write_text("0" * 64)
    busy = [True]

    class Handler(Quiet):
        def do_GET(self):
            return (
                self.send_error(503)
                if self.path.endswith("256") and busy and busy.pop()
                else super().do_GET()
            )

    with serving(tmp_path, Handler) as url, pytest.raises(HostError, match=DIGEST):
        fetch_archive(own, f"{url}/a.tar.gz")
