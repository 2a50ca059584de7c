"""Tests what torch knows of GPUs."""

import unittest

import torch
from common_utils import TestCase


class TestCuda(TestCase):
    def test_built_for_rocm(self):
        self.assertIsNotNone(torch.version.hip)

    @unittest.skipUnless(torch.cuda.is_available(), "It needs a GPU.")
    def test_sum_on_the_card(self):
        self.assert_close(torch.tensor([1, 2], device="cuda").sum(), [3])


if __name__ == "__main__":
    unittest.main()
