"""An edit to a file outside the tree reaches the wheel, in whatever way the backend comes to pack that file."""

from support.runs import members
from support.wheels import write_tree

RULES = r"""
install(CODE "file(INSTALL \"{outside}/coded.txt\" DESTINATION \"\${{CMAKE_INSTALL_PREFIX}}\")")
install(SCRIPT "{outside}/plugins/install.cmake")
install(FILES "{outside}/optional.txt" DESTINATION . OPTIONAL)
"""
SCRIPT = """file(GLOB found "${CMAKE_CURRENT_LIST_DIR}/*.txt")
file(INSTALL ${found} DESTINATION "${CMAKE_INSTALL_PREFIX}")
"""


def test_each_way_of_shipping_an_outside_file_is_watched(sample, tmp_path):
    files = dict.fromkeys(["coded.txt", "forced.txt", "linked.txt", "plugins/first.txt"], "old")
    outside = write_tree(tmp_path / "outside", files | {"plugins/install.cmake": SCRIPT})
    sample.append("CMakeLists.txt", RULES.format(outside=outside))
    sample.append("pyproject.toml", f'wheel.force-include."{outside}/forced.txt" = "torch/forced.txt"\n')
    (sample.tree / "torch/linked.txt").symlink_to(outside / "linked.txt")
    assert members(sample.build().wheel)["torch/linked.txt"] == b"old"

    for name in ("coded.txt", "forced.txt", "linked.txt", "optional.txt", "plugins/second.txt"):
        assert sample.build().steps["pack"] == "reused"
        (outside / name).write_text("new")
        assert members(sample.build().wheel)[f"torch/{name.removeprefix('plugins/')}"] == b"new"
