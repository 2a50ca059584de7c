"""Tests the operators that take one tensor."""

import unittest

import torch
from common_utils import TestCase


class TestUnaryUfuncs(TestCase):
    def test_sum(self):
        self.assert_close(torch.tensor([[1.5, -2], [3, 4]]).sum(), [6.5])

    def test_sum_on_several_threads(self):
        self.assert_close(torch.tensor([0.5] * 200_000).sum(), [100_000])


if __name__ == "__main__":
    unittest.main()
