"""Holds what the sample's tests share. As in PyTorch, they are unittest classes that pytest can run too."""

import unittest

import torch


class TestCase(unittest.TestCase):
    def assert_close(self, actual: torch.Tensor, expected: list[float]) -> None:
        values = actual.flatten().tolist()
        self.assertEqual(len(values), len(expected))
        for value, expected_value in zip(values, expected, strict=True):
            self.assertAlmostEqual(value, expected_value, places=5)
