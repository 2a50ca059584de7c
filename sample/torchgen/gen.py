"""Writes the per-operator headers and the dispatcher's registrations from native_functions.yaml."""

import re
import sys
from collections import defaultdict
from pathlib import Path

import yaml

TYPES = {"Tensor": "const Tensor&", "Tensor(a!)": "Tensor&"}
RESULTS = {"Tensor": "Tensor", "Tensor(a!)": "Tensor&", "bool": "bool"}


def generate(functions: Path) -> dict[str, str]:
    declarations: dict[str, str] = defaultdict(str)
    registrations = {"CPU": "", "CUDA": ""}
    for entry in yaml.safe_load(functions.read_text(encoding="utf-8")):
        name, arguments, result = re.split(r"\(|\) -> ", entry["func"].replace("(a!)", "!"))
        kinds = [word.split()[0].replace("!", "(a!)") for word in arguments.split(", ") if word != "*"]
        signature = ", ".join(TYPES[kind] for kind in kinds)
        stack = ", ".join(f"stack[{index}]" for index in range(len(kinds)))
        for key, kernel in entry["dispatch"].items():
            returns = RESULTS[result.replace("!", "(a!)")]
            declarations[name.partition(".")[0]] += f"TORCH_API {returns} {kernel}({signature});\n"
            call = f"[](Tensor* stack) {{ return box(native::{kernel}({stack})); }}"
            registrations[key] += f'static Operator op_{kernel}("{name}", {len(kinds)}, {call});\n'

    files = {"NativeFunctions.h": "#pragma once\n"}
    for name, lines in declarations.items():
        files["NativeFunctions.h"] += f"#include <ATen/ops/{name}_native.h>\n"
        files[f"ops/{name}_native.h"] = (
            f"#pragma once\n#include <ATen/core/Tensor.h>\nnamespace at::native {{\n{lines}}}\n"
        )
    includes = "#include <ATen/NativeFunctions.h>\n#include <ATen/core/Dispatcher.h>\n"
    for key, lines in registrations.items():
        files[f"Register{key}.cpp"] = f"{includes}namespace at {{\n{lines}}}\n"
    return files


for relative, content in generate(Path(sys.argv[1])).items():
    path = Path(sys.argv[2], relative)
    if not path.is_file() or path.read_bytes() != content.encode():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode())
