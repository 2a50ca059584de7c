"""Checks the values of torch-scatter's compiled operators, and of a gradient, on the CPU."""

import torch
import torch_scatter

values = torch.tensor([3.0, 1.0, 4.0, 1.5, 9.0], requires_grad=True)
groups = torch.tensor([0, 0, 1, 2, 2])

largest, positions = torch_scatter.scatter_max(values, groups)
assert largest.tolist() == [3.0, 4.0, 9.0], largest
assert positions.tolist() == [0, 2, 4], positions

largest.sum().backward()
assert values.grad.tolist() == [1.0, 0.0, 1.0, 0.0, 1.0], values.grad

products = torch_scatter.scatter_mul(values, groups)
assert products.tolist() == [3.0, 4.0, 13.5], products

sums = torch_scatter.segment_csr(values, torch.tensor([0, 2, 3, 5]), reduce="sum")
assert sums.tolist() == [4.0, 4.0, 10.5], sums

means = torch_scatter.segment_coo(values, groups, reduce="mean")
assert means.tolist() == [2.0, 4.0, 5.25], means
