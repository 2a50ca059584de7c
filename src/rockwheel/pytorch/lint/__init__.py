"""Finds what breaks a clang-cl build of PyTorch, from the source alone. docs/lint.md gives the reasoning.

The header lint takes the declared `kernels` from PyTorch's operator table, and an `outline` of each of the
tree's `sources`. From both it finds the `omissions`, each with its `remedy`, which `kernel_headers` applies.
`constructors` is a second, independent rule, and `run` is the command.
"""
