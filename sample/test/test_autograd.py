"""Tests a gradient by finite differences, since the sample has no backward pass."""

import unittest

import torch
from common_utils import TestCase


class TestAutograd(TestCase):
    def test_gradient_of_a_product(self):
        weights, step = torch.tensor([[[2.0], [-3.0]]]), 0.125

        def product(first: float, second: float) -> float:
            return torch.bmm(torch.tensor([[[first, second]]]), weights).item()

        differences = [product(1 + step, 1) - product(1, 1), product(1, 1 + step) - product(1, 1)]
        self.assert_close(weights, [difference / step for difference in differences])


if __name__ == "__main__":
    unittest.main()
