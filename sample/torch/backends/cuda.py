from .._tensor import call, tensor


def is_flash_attention_available() -> bool:
    return bool(call("_can_use_flash_attention", tensor([0])).item())
