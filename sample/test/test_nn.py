"""Tests the loss and the attention."""

import math
import unittest

import torch
from common_utils import TestCase
from torch.nn import functional


class TestNN(TestCase):
    def test_ctc_loss(self):
        log_probs = torch.tensor([[[math.log(0.25), math.log(0.75)]]])
        loss = functional.ctc_loss(log_probs, torch.tensor([[1]], dtype=torch.int32), [1], [1])
        self.assert_close(loss, [-math.log(0.75)])

    def test_ctc_loss_refuses_a_long_target(self):
        log_probs, targets = torch.tensor([[[0.0, 0.0]]]), torch.tensor([[1, 1]], dtype=torch.int32)
        with self.assertRaisesRegex(ValueError, "longer"):
            functional.ctc_loss(log_probs, targets, [1], [2])

    def test_attention_to_one_key_gives_its_value(self):
        query, value = torch.tensor([[[[1.0, 2.0]]]]), torch.tensor([[[[3.0, 4.0]]]])
        self.assert_close(functional.scaled_dot_product_attention(query, query, value), [3, 4])


if __name__ == "__main__":
    unittest.main()
