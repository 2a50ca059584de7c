- func: sum(Tensor self) -> Tensor
  dispatch:
    CPU: sum_cpu

- func: _threads_in_team(Tensor wanted) -> Tensor
  dispatch:
    CPU: _threads_in_team_cpu

- func: mm(Tensor self, Tensor mat2) -> Tensor
  dispatch:
    CUDA: mm_cuda

- func: bmm(Tensor self, Tensor mat2) -> Tensor
  dispatch:
    CUDA: bmm_sparse_csr_cuda

- func: _int_mm(Tensor self, Tensor mat2) -> Tensor
  dispatch:
    CUDA: _int_mm_cuda

- func: _int_mm.out(Tensor self, Tensor mat2, *, Tensor(a!) out) -> Tensor(a!)
  dispatch:
    CUDA: _int_mm_out_cuda

- func: _grouped_mm(Tensor self, Tensor mat2) -> Tensor
  dispatch:
    CUDA: _grouped_mm_cuda

- func: _scaled_mm_v2(Tensor self, Tensor mat2, Tensor scale) -> Tensor
  dispatch:
    CUDA: _scaled_mm_cuda_v2

- func: _convert_weight_to_int4pack(Tensor self) -> Tensor
  dispatch:
    CUDA: _convert_weight_to_int4pack_cuda

- func: _use_miopen_ctc_loss(Tensor log_probs, Tensor targets) -> bool
  dispatch:
    CUDA: _use_miopen_ctc_loss

- func: miopen_ctc_loss(Tensor log_probs, Tensor targets) -> Tensor
  dispatch:
    CUDA: miopen_ctc_loss

- func: _can_use_flash_attention(Tensor query) -> bool
  dispatch:
    CUDA: _can_use_flash_attention

- func: _flash_attention_forward(Tensor query, Tensor key, Tensor value, Tensor image) -> Tensor
  dispatch:
    CUDA: _flash_attention_forward
