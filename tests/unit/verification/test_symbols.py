from rockwheel.core.findings import Allowance
from support.binaries import dll
from support.wheels import make_wheel, skipped, summary


def test_names_and_ordinals(verify):
    extension = dll({"a.dll": ["f", "F", 1, 2]}, delayed={"a.dll": ["late"]})
    assert summary(verify({"demo/_C.pyd": extension, "demo/a.dll": dll(exports=["f"])})) == [
        "error missing-symbol F",
        "error missing-symbol #2",
        "warning missing-symbol late",
    ]


def test_a_changed_signature_is_shown_beside_the_old(verify, tmp_path):
    """TheRock#7754."""
    torch = make_wheel(tmp_path, {"torch/lib/torch_cpu.dll": dll(exports=["?f@@YAXHPEAX@Z"])}, name="torch")
    files = {"demo/_C.pyd": dll({"torch_cpu.dll": ["?f@@YAXH@Z"]})}
    report = verify(files, requires=["torch"], siblings=(torch,))

    assert summary(report) == ["error missing-symbol ?f@@YAXH@Z"]
    assert "f(int)" in report.findings[0].message
    assert "f(int, void *)" in report.findings[0].message
    assert "symbols" not in skipped(report)
    assert verify(files, siblings=(torch,), allow=(Allowance("missing-symbol", "f", "unused"),)).ok


def test_forwarders_are_followed_only_where_they_are_used(verify):
    forwards = {"ok": "b.#1", "os": "NTDLL.x", "lost": "b.no", "far": "c.f", "idle": "d.f", "loop": "b.back"}
    report = verify(
        {
            "demo/_C.pyd": dll({"a.dll": ["ok", "os", "lost", "far", "loop"]}),
            "demo/a.dll": dll(forwards=forwards),
            "demo/b.dll": dll(exports=["f"], forwards={"back": "A.loop"}),
        }
    )
    assert summary(report) == [
        "error missing-dll c.dll",
        "error missing-symbol loop",
        "error missing-symbol no",
    ]
