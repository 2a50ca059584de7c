"""Tests how tensors are made and read."""

import unittest

import torch
from common_utils import TestCase


class TestTorch(TestCase):
    def test_shape(self):
        self.assertEqual(torch.tensor([[1, 2, 3], [4, 5, 6]]).shape, (2, 3))

    def test_tolist(self):
        rows = [[[1, 2], [3, 4]], [[5, 6], [7, 8]]]
        self.assertEqual(torch.tensor(rows).tolist(), rows)

    def test_item_needs_one_element(self):
        with self.assertRaises(ValueError):
            torch.tensor([1, 2]).item()


if __name__ == "__main__":
    unittest.main()
