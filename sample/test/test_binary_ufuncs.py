"""Tests the operators that take two tensors."""

import unittest

import torch
from common_utils import TestCase


class TestBinaryUfuncs(TestCase):
    def test_bmm(self):
        self.assert_close(torch.bmm(torch.tensor([[[1, 2], [3, 4]]]), torch.tensor([[[1], [-1]]])), [-1, -1])

    def test_int_mm(self):
        row, column = (
            torch.tensor([[1, 2, 3]], dtype=torch.int8),
            torch.tensor([[4], [5], [6]], dtype=torch.int8),
        )
        self.assert_close(torch._int_mm(row, column), [32])


if __name__ == "__main__":
    unittest.main()
