import pytest

TABLE = """
- func: op(Tensor self, int[2] size=[1,1]) -> Tensor
  dispatch:
    CPU: op_cpu
    CUDA, SparseCUDA: op_cuda
  a_key_of_the_future: [1]
- func: other(Tensor self) -> Tensor
  dispatch:
    CUDA: other_cuda
    CPU, QuantizedCUDA: other_shared
"""


@pytest.fixture
def tree(tmp_path):
    """Writes files, named from the folder of the kernels, and gives the top of the tree."""

    def write(files):
        for name, content in {"native_functions.yaml": TABLE, **files}.items():
            path = tmp_path / "aten/src/ATen/native" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path

    return write
