from pathlib import Path

import pytest

from rockwheel.build.planning.cross_check import check_cross_build
from rockwheel.core.errors import HostError


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("from torch.utils.cpp_extension import CppExtension", "imports torch"),
        ("def main():\n    import os, torch.version", "imports torch"),
        ("WINDOWS = platform.system() == 'Windows'\nsetup(ext_modules=modules)", "by platform.system"),
        ("if sys.platform == 'win32': pass\nsetup(ext_modules=modules)", "by sys.platform"),
    ],
)
def test_a_setup_py_that_takes_the_host_for_the_target_is_refused(text, reason):
    with pytest.raises(HostError, match=f"demo cannot be cross-built: setup.py .*{reason}"):
        check_cross_build("demo", Path("setup.py"), text.encode(), ["torch"])


@pytest.mark.parametrize(
    "text",
    ["# import torch\nimport torchgen\nsetup(ext_modules=[])", "print(sys.platform)\nsetup()", "def ("],
)
def test_any_other_is_left_to_the_backend(text):
    assert check_cross_build("demo", Path("setup.py"), text.encode(), ["torch"]) is None
