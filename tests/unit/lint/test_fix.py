from pathlib import Path

import pytest

from rockwheel.core.errors import HostError, UsageError
from rockwheel.pytorch.lint.run import fix_tree, lint_tree
from support.runs import tree_bytes

KERNELS = (
    "namespace at::native {\nTensor op_cuda(const Tensor& a, IntArrayRef b) {}\n"
    "Tensor other_cuda(const Tensor& a) {}\n}"
)
OP, OTHER = "+#include <ATen/ops/op_native.h>\n", "+#include <ATen/ops/other_native.h>\n"
NEW_BLOCK = f"+#ifdef AT_PER_OPERATOR_HEADERS\n{OP}{OTHER}+#endif\n"
OTHERWISE = "#ifndef AT_PER_OPERATOR_HEADERS\n#include <ATen/NativeFunctions.h>\n#else\n"


@pytest.mark.parametrize(("bom", "line_end"), [(b"", "\n"), (b"\xef\xbb\xbf", "\r\n")])
@pytest.mark.parametrize(
    "marked",
    [
        f"{OTHERWISE}#include <ATen/ops/abs.h>\n{OP}#include <ATen/ops/or.h>\n{OTHER}#endif\n{KERNELS}",
        f"#if defined(AT_PER_OPERATOR_HEADERS)\n{OP}{OTHER}#include <ATen/ops/sum.h>\n#endif\n{KERNELS}",
        f"#include <a.h> // caf\xe9\n{NEW_BLOCK}#ifdef UNKNOWN\n#include <b.h>\n#endif\n{KERNELS}",
        f"#include <a.h>\n{NEW_BLOCK}#if !AT_CUDNN_ENABLED()\n{KERNELS}\n#else\n{OTHERWISE}#endif\n#endif\n",
        f"#include <a.h>\n{NEW_BLOCK}#include <b.h> /* a comment\nthat goes on */\n{KERNELS}",
        NEW_BLOCK + KERNELS,
    ],
)
def test_only_the_marked_lines_are_added(host, tree, marked, bom, line_end):
    def encoded(lines):
        return bom + line_end.join(lines).encode("latin-1")

    lines = marked.split("\n")
    root = tree({"cuda/Op.cpp": encoded(line for line in lines if not line.startswith("+"))})
    fixed = fix_tree(host, root)
    assert [finding.subject for finding in fixed] == ["op_cuda", "other_cuda"]
    assert lint_tree(root) == ()
    written = (root / fixed[0].file).read_bytes()
    assert written == encoded(line.removeprefix("+") for line in lines)


def test_a_failed_write_leaves_every_file_as_it_was(host, tree, monkeypatch):
    root = tree({"cuda/A.cpp": KERNELS, "cuda/B.cpp": KERNELS})
    before, replace = tree_bytes(root), Path.replace

    def refuse_the_second(path, target):
        if target.name == "B.cpp":
            raise OSError(5, "Input/output error")
        return replace(path, target)

    monkeypatch.setattr(Path, "replace", refuse_the_second)
    with pytest.raises(HostError, match=r"B\.cpp"):
        fix_tree(host, root)
    assert tree_bytes(root) == before


def test_a_folder_inside_the_tree_is_refused_with_the_top(host, tree):
    root = tree({})
    with pytest.raises(UsageError) as raised:
        fix_tree(host, root / "aten")
    assert raised.value.fix.startswith(f"Did you mean {root}?")
    assert not (root / "aten/.rockwheel").exists()
