import json

from scikit_build_core.build._wheelfile import WheelWriter

from rockwheel.build.backend import driver as backend_driver


def test_the_installed_backends_private_writer_has_the_shape_that_we_use(monkeypatch, tmp_path):
    """If not, builds stay right but lose their speed."""
    monkeypatch.setattr(WheelWriter, "write", WheelWriter.write)
    monkeypatch.setattr(WheelWriter, "__exit__", lambda *_: None)
    monkeypatch.setattr(backend_driver, "checkpoint", print)
    backend_driver.list_instead_of_packing(tmp_path / "listing.json")
    WheelWriter.write(None, str(tmp_path / "a.dll"), "torch\\a.dll")
    WheelWriter.__exit__(None, None)
    assert json.loads((tmp_path / "listing.json").read_text()) == {"torch/a.dll": str(tmp_path / "a.dll")}
