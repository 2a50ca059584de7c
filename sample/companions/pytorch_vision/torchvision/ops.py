import torch


def nms(boxes: torch.Tensor, scores: torch.Tensor, iou_threshold: float) -> torch.Tensor:
    rows = [torch.tensor(row) for row in boxes.tolist()]
    kept: list[int] = []
    for index in sorted(range(len(rows)), key=scores.tolist().__getitem__, reverse=True):
        if all(
            torch.call("torchvision::overlap", rows[index], rows[k]).item() <= iou_threshold for k in kept
        ):
            kept.append(index)
    return torch.tensor(kept)
