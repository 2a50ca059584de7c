import json

import pytest

import rockwheel as api
from support.binaries import dll, hip_dll
from support.runs import rockwheel
from support.wheels import make_wheel


@pytest.fixture
def broken(tmp_path):
    files = {
        "demo/_C.pyd": dll(imports={"core.dll": ["f"], "fine.dll": ["g"], "KERNEL32.dll": ["Sleep"]}),
        "demo/core.dll": dll(imports={"gone.dll": ["h"]}, exports=["f"]),
        "demo/fine.dll": dll(exports=["g"]),
    }
    return make_wheel(tmp_path, files)


def test_the_json_has_every_key_and_the_api_gives_the_same(broken):
    document = rockwheel("verify", broken, code=1).json
    assert set(document) == {"schema", "ok", "error", "wheels"}
    (entry,) = document["wheels"]
    assert {"path", "ok", "gpu_targets", "skipped", "findings", "binaries"} <= set(entry)
    assert {skip["check"] for skip in entry["skipped"]} == {"provenance", "import"}
    assert entry["findings"][0]["chain"] == ["demo/_C.pyd", "demo/core.dll", "gone.dll"]
    report = api.verify(broken)
    assert not report.ok
    assert json.loads(json.dumps(report.to_json())) == entry
    assert api.WheelReport.from_json(entry) == report


def test_the_tree_and_the_mermaid_graph_mark_the_broken_edge(broken, tmp_path):
    shown = rockwheel("verify", broken, "--markdown", tmp_path / "report.md", code=1, as_json=False).stdout
    assert "gone.dll  <-- missing-dll" in shown
    assert "fine.dll" not in shown
    assert "fine.dll" in rockwheel("verify", broken, "--graph", code=1, as_json=False).stdout
    graph = (tmp_path / "report.md").read_text().partition("```mermaid")[2].splitlines()
    edges = [line for line in graph if "-->" in line]
    broken_edge = next(number for number, line in enumerate(edges) if "missing-dll" in line)
    assert [line.split()[1] for line in graph if "linkStyle" in line] == [str(broken_edge)]


def test_a_finding_is_allowed_by_flag_or_file_on_the_record(broken, tmp_path):
    (finding,) = rockwheel("verify", broken, "--allow", "missing-dll:GONE.dll").findings
    assert (finding["severity"], bool(finding["allowed"])) == ("warning", True)
    assert api.verify(broken, allow=["missing-dll:gone.dll"]).ok
    entry = '[[allow]]\ncode = "missing-dll"\nsubject = "gone.dll"\n'
    (tmp_path / "rockwheel.toml").write_text(entry)
    assert "reason" in rockwheel("verify", broken, cwd=tmp_path, code=2).message
    (tmp_path / "rockwheel.toml").write_text(entry + 'reason = "the host program loads it"\n')
    assert rockwheel("verify", broken, cwd=tmp_path).findings[0]["allowed"] == "the host program loads it"
    assert "CODE:SUBJECT" in rockwheel("verify", broken, "--allow", "gone.dll", code=2).message


def test_wildcards_are_expanded_and_an_unreadable_file_hides_no_result(broken, tmp_path):
    (tmp_path / "junk-1.0-py3-none-any.whl").write_bytes(broken.read_bytes()[:200])
    run = rockwheel("verify", f"{tmp_path}\\*.whl", code=2)
    assert "junk-1.0" in run.message
    assert run.errors == {("missing-dll", "gone.dll")}
    assert "matches no file" in rockwheel("verify", tmp_path / "x*.whl", code=2).message
    with pytest.raises(api.RockwheelError):
        api.verify(tmp_path / "junk-1.0-py3-none-any.whl")


def test_with_deps_checks_the_real_exports_of_what_windows_would_install(tmp_path):
    links = tmp_path / "links"
    make_wheel(
        links, {"mid/__init__.py": ""}, name="mid", tag="py3-none-any", requires=["base; os_name == 'nt'"]
    )
    make_wheel(links, {"base/lib/base.dll": dll(exports=["old"])}, name="base")
    requires = ["mid", "absent", "other; sys_platform == 'linux'"]
    wheel = make_wheel(tmp_path, {"demo/_C.pyd": dll(imports={"base.dll": ["new"]})}, requires=requires)
    assert rockwheel("verify", wheel, code=1).errors == {("missing-dll", "base.dll")}

    env = {"PIP_NO_INDEX": "1", "ROCKWHEEL_CACHE_DIR": str(tmp_path / "cache")}
    run = rockwheel("verify", wheel, "--with-deps", "--find-links", links, env=env, code=1)
    assert run.errors == {("missing-symbol", "new"), ("bad-requirement", "absent")}  # uv#12460


def test_a_decoy_on_path_satisfies_nothing(broken, tmp_path):
    (tmp_path / "gone.dll").write_bytes(dll(exports=["h"]))
    run = rockwheel("verify", broken, env={"PATH": str(tmp_path)}, cwd=tmp_path, code=1)
    assert run.errors == {("missing-dll", "gone.dll")}


def test_a_narrow_console_prints_any_name_and_the_tree(tmp_path):
    wheel = make_wheel(tmp_path, {"demo/日本語.pyd": dll(imports={"gone.dll": ["h"]})})
    for encoding in ("cp1252", "ascii"):
        shown = rockwheel("verify", wheel, env={"PYTHONIOENCODING": encoding}, code=1, as_json=False).stdout
        assert "\\u65e5\\u672c\\u8a9e.pyd" in shown
        assert "`-- gone.dll" in shown


def test_diff_names_what_a_release_engineer_asks_about(tmp_path):
    old = make_wheel(
        tmp_path,
        {
            "demo/k.dll": hip_dll("gfx1100"),
            "demo/e.dll": dll(exports=["a"]),
            "demo/old.py": "",
            "demo/same.py": "",
        },
        requires=["rocm==7.0"],
    )
    files = {"demo/k.dll": hip_dll("gfx1201", imports={"gone.dll": ["h"]}), "demo/e.dll": dll(exports=["b"])}
    new = make_wheel(
        tmp_path, {**files, "demo/new.py": "abc", "demo/same.py": ""}, version="1.1", requires=["rocm==7.1"]
    )
    diff = rockwheel("diff", old, new).json["diff"]
    assert diff["files"]["added"] == [{"path": "demo/new.py", "size": 3}]
    assert diff["files"]["removed"] == [{"path": "demo/old.py", "size": 0}]
    assert "demo/same.py" not in [row["path"] for row in diff["files"]["changed"]]
    assert diff["gpu_targets"] == {"added": ["gfx1201"], "removed": ["gfx1100"]}
    assert diff["requirements"] == {"added": ["rocm==7.1"], "removed": ["rocm==7.0"]}
    assert diff["errors"]["added"] == ["missing-dll:gone.dll"]
    binaries = {row["path"]: row for row in diff["binaries"]}
    assert binaries["demo/k.dll"]["imports"]["added"] == ["gone.dll"]
    assert binaries["demo/e.dll"]["exports"] == {"added": ["b"], "removed": ["a"]}
    assert "+ gfx1201" in rockwheel("diff", old, new, as_json=False).stdout
    assert "the same files" in rockwheel("diff", old, old, as_json=False).stdout


def test_with_a_folder_takes_the_wheels_in_it_that_fit(tmp_path):
    def provider(version, exports, tag="cp312-cp312-win_amd64"):
        make_wheel(tmp_path, {"base/base.dll": dll(exports=exports)}, name="base", version=version, tag=tag)

    wheel = make_wheel(tmp_path, {"demo/_C.pyd": dll(imports={"base.dll": ["f"]})}, requires=["base<3"])
    make_wheel(tmp_path, {"demo/base.dll": dll(exports=["f"])}, version="0.9")
    provider("2.5", ["f"], "cp313-cp313-win_amd64")
    provider("3.0", ["f"])
    assert rockwheel("verify", wheel, "--with", tmp_path, code=1).errors == {("missing-dll", "base.dll")}
    provider("1.0", ["g"])
    provider("2.0", ["f"])
    assert api.verify(wheel, siblings=str(tmp_path)).ok


def test_arch_needs_gpu_code_unless_the_recipe_says_that_there_is_none(tmp_path):
    torch, audio = (
        make_wheel(tmp_path, {f"{name}/_C.pyd": dll()}, name=name) for name in ("torch", "torchaudio")
    )
    run = rockwheel("verify", torch, audio, "--arch", "gfx1201", code=1)
    assert [entry["ok"] for entry in run.json["wheels"]] == [False, True]
    assert "gpu-targets" in [skip["check"] for skip in run.json["wheels"][1]["skipped"]]


def test_a_target_that_our_table_lacks_is_known_from_the_wheel(tmp_path):
    wheel = make_wheel(tmp_path, {"demo/hip.dll": hip_dll("gfx1399")})
    assert rockwheel("verify", wheel, "--arch", "gfx1399").json["wheels"][0]["gpu_targets"] == ["gfx1399"]
    assert "not a known GPU target" in rockwheel("verify", wheel, "--arch", "gfx1398", code=2).message


def test_one_allowance_may_be_given_bare_and_json_may_be_shortened(broken):
    assert api.verify(broken, allow="missing-dll:gone.dll").ok
    assert not rockwheel("verify", broken, "--js", code=1, as_json=False).json["ok"]
    assert "must come first" in rockwheel("--json", "verify", broken, code=2).message


def test_a_required_check_that_is_skipped_exits_3(tmp_path):
    wheel = make_wheel(tmp_path, {"demo/hip.dll": hip_dll("gfx1201")})
    assert "--arch" in rockwheel("verify", wheel, "--require", "gpu-targets", code=3).message
    run = rockwheel(
        "verify", wheel, "--require", "gpu-targets", "--arch", "gfx1201", "--allow", "missing-dll:*"
    )
    assert [finding["code"] for finding in run.findings] == ["unused-allowance"]
