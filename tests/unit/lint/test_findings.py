import pytest

from rockwheel.core.errors import UsageError
from rockwheel.pytorch.lint.run import lint_tree

HEADER = "#include <ATen/ops/op_native.h>\n"
BODY = "Tensor op_cuda(const Tensor& self, IntArrayRef size) { return self; }\n"


def native(code):
    return f"namespace at::native {{\n{code}}}\n"


KERNEL = native(BODY)


def found(tree):
    return [(finding.severity, finding.subject) for finding in lint_tree(tree)]


def test_a_finding_names_the_place_and_the_line_to_add(tree):
    (finding,) = lint_tree(tree({"cuda/Op.cpp": "#include <a.h>\n/* two\nlines */\n" + KERNEL}))
    assert (finding.code, finding.file) == ("kernel-without-header", "aten/src/ATen/native/cuda/Op.cpp")
    assert "Line 5 " in finding.message
    assert f"`{HEADER.strip()}` after line 1 " in finding.fix


@pytest.mark.parametrize(
    "source",
    [
        f"// {HEADER}{KERNEL}",
        KERNEL + HEADER,
        "#include <ATen/ops/op.h>\n" + KERNEL,
        "#ifndef AT_PER_OPERATOR_HEADERS\n#include <ATen/NativeFunctions.h>\n#endif\n" + KERNEL,
        f"#if AT_CUDNN_ENABLED()\n{HEADER}#endif\n{KERNEL}",
        f"#ifdef UNKNOWN\n{HEADER}#else\n{KERNEL}#endif\n",
        f"namespace at {{ namespace native {{\n{BODY}}}}}",
        native(
            "REGISTER(a, &b)\nstd::tuple<A, B>\nop_cuda(\n const Tensor& a, // b, c\n std::array<int, 2> d) {}"
        ),
        native("Tensor op_cuda(const Tensor& self, IntArrayRef size = {}) noexcept {}"),
        native('auto a = R"(\n{ // )";\nchar b = \'{\';\nauto c = "{";\n#define OPEN {\n' + BODY),
        native("#ifdef UNKNOWN\nvoid f(int) {\n#else\nvoid f() {\n#endif\n}\n" + BODY),
        native("namespace {\nstatic void f() {}\n}\n" + BODY),
        native(f"#ifdef UNKNOWN\n{BODY}#else\n{BODY}#endif\n"),
    ],
)
def test_an_undeclared_definition_is_one_error(tree, source):
    assert found(tree({"cuda/Op.cpp": source})) == [("error", "op_cuda")]


@pytest.mark.parametrize(
    "source",
    [
        HEADER + KERNEL,
        "#include <ATen/NativeFunctions.h>\n" + KERNEL,
        '#include "Outer.h"\n' + KERNEL,
        "#include <ATen/native/hip/Outer.h>\n" + KERNEL,
        f"#ifndef USE_ROCM\n{KERNEL}#endif\n",
        f"#if !AT_ROCM_ENABLED()\n{KERNEL}#endif\n",
        native("static " + BODY),
        native("template <class T>\n" + BODY),
        native(f"namespace {{\n{BODY}}}\n"),
        native(f"namespace detail {{\n{BODY}}}\n"),
        native(f"struct A {{\n{BODY}}};\n"),
        native("Tensor op_cuda(const Tensor& self, IntArrayRef size);\n"),
        native("Tensor op_cuda(const Tensor& self) {}\n"),
        native("Tensor op_cuda(const Tensor& self, const Tensor& size) {}\n"),
    ],
)
def test_no_finding_where_it_is_declared_or_is_no_kernel(tree, source):
    headers = {
        "cuda/Outer.h": "#include <ATen/native/Inner.h>\n",
        "Inner.h": '#include "cuda/Outer.h"\n' + HEADER,
    }
    assert found(tree({"cuda/Op.cpp": source, **headers})) == []


@pytest.mark.parametrize(
    ("file", "source", "reason"),
    [
        ("cuda/Op.cu", KERNEL, "function sections"),
        ("hip/Op.hip", KERNEL, "function sections"),
        ("Op.cpp", KERNEL.replace("op_cuda", "op_cpu"), "calls it directly"),
        ("Op.cpp", native("Tensor other_shared(const Tensor& self) {}\n"), "will not link"),
        ("cuda/Op.cpp", KERNEL.replace("op_cuda", "op_cpu"), "does not register"),
        ("cuda/Op.cpp", native("TORCH_CUDA_CPP_API " + BODY), "exports it"),
        ("cuda/Op.cpp", '#include "Op.h"\n' + KERNEL, "exports it"),
        ("transformers/cuda/flash_attn/Op.cpp", KERNEL, "does not compile"),
    ],
)
def test_what_cannot_crash_is_a_warning(tree, file, source, reason):
    exported = native("TORCH_API Tensor op_cuda(const Tensor&, IntArrayRef);\n")
    (finding,) = lint_tree(tree({file: source, "cuda/Op.h": exported}))
    assert finding.severity == "warning"
    assert reason in finding.message


@pytest.mark.parametrize(
    ("original", "copy"),
    [
        ("cuda/Op.cu", "hip/Op.hip"),
        ("sparse/cuda/CUDAOp.cpp", "sparse/hip/HIPOp.cpp"),
        ("cudnn/Op.cpp", "cudnn/hip/Op.cpp"),
    ],
)
def test_a_hipified_copy_is_not_reported(tree, original, copy):
    (finding,) = lint_tree(tree({original: KERNEL, copy: KERNEL}))
    assert finding.file.endswith(original)


@pytest.mark.parametrize(
    ("entry", "definition", "root"),
    [
        (
            "add_.Scalar(Tensor(a!) self) -> Tensor(a!)\n  dispatch: {CUDA: k_symint}",
            "k_symint(Tensor& a)",
            "add",
        ),
        ("__iand__.Tensor(Tensor(a!) self) -> Tensor(a!)\n  dispatch: {CUDA: k}", "k(Tensor& a)", "and"),
        ("norm_functional(Tensor[] all) -> ()\n  dispatch: {CUDA: k}", "k(TensorList a)", "norm"),
        ("chunk(Tensor(a -> *) self, int n) -> Tensor(a)[]", "chunk(const Tensor& a, int64_t n)", "chunk"),
        (
            "abs.out(Tensor self, *, Tensor(a!) out) -> Tensor(a!)",
            "abs_out(const Tensor& a, Tensor& b)",
            "abs",
        ),
        ("f(Tensor a) -> ()\n  structured: True\n  dispatch: {SparseCUDA: k}", "k(const Tensor& a)", "f"),
        ("f(Tensor a) -> ()\n  structured: True\n  dispatch: {CUDA: k}", "k(const Tensor& a)", None),
        ("f(Tensor a) -> ()\n  structured_delegate: f.out", "f(const Tensor& a)", None),
        ("f(Tensor a) -> ()\n  dispatch: {}", "f(const Tensor& a)", None),
    ],
)
def test_the_header_is_the_one_that_the_generator_writes(tree, entry, definition, root):
    files = {
        "native_functions.yaml": f"- func: {entry}\n",
        "cuda/Op.cpp": native(f"void {definition} {{}}\n"),
    }
    includes = [finding.fix.split("`")[1] for finding in lint_tree(tree(files))]
    assert includes == ([f"#include <ATen/ops/{root}_native.h>"] if root else [])


def test_a_kernel_in_a_namespace_of_its_own(tree):
    table = "- func: op(Tensor self, int[] size) -> Tensor\n  dispatch: {CUDA: 'my::ns::op_cuda'}\n"
    files = {"cuda/A.cpp": KERNEL, "cuda/B.cpp": KERNEL.replace("at::", "my::ns::")}
    (finding,) = lint_tree(tree({"native_functions.yaml": table, **files}))
    assert (finding.subject, finding.file[-5:]) == ("op_cuda", "B.cpp")


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ("- func: [", "not valid YAML"),
        ("", "no list"),
        ("- 3", "entry 1"),
        ("- func: nonsense", "nonsense"),
        ("- func: a() -> ()\n  dispatch: [CUDA]", "dispatch"),
        (b"- func: \xff\xfe\xfd", "UTF-8"),
    ],
)
def test_a_table_that_cannot_be_read(tree, table, cause):
    with pytest.raises(UsageError, match=rf"native_functions\.yaml.*{cause}"):
        lint_tree(tree({"native_functions.yaml": table}))
