import pytest

from rockwheel.pytorch.lint.run import lint_tree
from support.trees import write


@pytest.mark.parametrize(
    ("code", "found"),
    [
        ("class C10_API Child : public Base {\n  using Base::Base;\n};", True),
        ("struct TORCH_API Child final\n    : a::Base<int> {\n  using a::Base<int>::Base;\n};", True),
        (
            "class TORCH_CUDA_CPP_API Child : Base { void f() { Child(1); } using Base::Base; ~Child(); };",
            True,
        ),
        ("class C10_API Child : Base { using Base::Base; Child(); Child(const Child&); };", True),
        ("class C10_API Child : Base { using Base::Base; Child(Location at, std::string text); };", False),
        ("class Child : public Base { using Base::Base; };", False),
        ("class C10_API Child : Base { /* using Base::Base; */ using Base::size; };", False),
        ("class C10_API Child : Base { struct Inner : Other { using Other::Other; }; };", False),
        ("class C10_API Child : Base {};\nclass Next : Base { using Base::Base; };", False),
    ],
)
def test_an_exported_class_that_only_inherits_its_constructors_is_a_warning(tree, code, found):
    root = write(tree({}), {"c10/cuda/Error.h": code, "c10/hip/Error.h": code})
    expected = [("inherited-constructor", "warning", "c10/cuda/Error.h", "Child")] * found
    assert [(each.code, each.severity, each.file, each.subject) for each in lint_tree(root)] == expected
