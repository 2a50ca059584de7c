import pytest

from rockwheel.toolchain.virtual_env import all_inherited


@pytest.mark.parametrize(
    ("content", "enough"),
    [
        (b"# tools\r\nDemo_Tool>=1.2  # why\r\n\r\n-r requirements.txt\r\n", True),
        (b"demo-tool>=2", False),
        (b"demo-tool\nother", False),
        (b"demo-tool[extra]", False),
        (b"demo-tool @ file:///demo.whl", False),
        (b"-r more.txt", False),
        ("other".encode("utf-16"), False),
    ],
    ids=["met", "too old", "absent", "extra", "url", "another file", "utf-16"],
)
def test_pip_is_spared_only_when_all_is_there(tmp_path, content, enough):
    (tmp_path / "demo_tool-1.5.dist-info").mkdir()
    (tmp_path / "demo_tool-1.5.dist-info/METADATA").write_text("Name: demo-tool\nVersion: 1.5\n")
    file = tmp_path / "requirements.txt"
    file.write_bytes(content)
    assert all_inherited(["demo-tool"], [file], [str(tmp_path)]) == enough
    assert not all_inherited(["demo-tool<1"], [file], [str(tmp_path)])
    assert not all_inherited(["demo-tool"], [file], [])
