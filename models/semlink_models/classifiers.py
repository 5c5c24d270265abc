"""The classifiers that judge what arrives. Each takes pictures from 0 to 1."""

from __future__ import annotations

import torch
from torch import Tensor, nn

from semlink_models.augment import Augmentation
from semlink_models.fit import Examples, Stage, Task


def digits(classes: int) -> nn.Module:
    """The first paper's: two pooled convolutions and four dense layers."""
    return nn.Sequential(
        *(nn.Conv2d(1, 16, 3), nn.MaxPool2d(2), nn.ReLU()),
        *(nn.Conv2d(16, 32, 3), nn.MaxPool2d(2), nn.ReLU()),
        *(nn.Flatten(), nn.Linear(32 * 5 * 5, 96), nn.ReLU()),
        *(nn.Linear(96, 64), nn.ReLU(), nn.Linear(64, 32), nn.ReLU(), nn.Linear(32, classes)),
    )


def photo(classes: int) -> nn.Module:
    def conv(inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> nn.Module:
        convolution = nn.Conv2d(inputs, outputs, kernel, stride, padding=1, bias=False)
        return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU())

    return nn.Sequential(
        *(conv(3, 32, kernel=4, stride=2), conv(32, 64), nn.MaxPool2d(2)),
        *(conv(64, 96), conv(96, 96), nn.MaxPool2d(2)),
        *(conv(96, 128), conv(128, 128)),
        *(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(128, classes)),
    )


class Classification(Task):
    def __init__(self, classifier: nn.Module, augment: Augmentation) -> None:
        super().__init__()
        self.classifier, self.augment = classifier, augment

    def loss(self, stage: Stage, batch: Examples) -> Tensor:
        with self.fast_arithmetic():
            scores = self.classifier(self.augment(self.tensor(batch))).float()
        labels = torch.tensor(batch.labels, dtype=torch.long, device=scores.device)
        return nn.functional.cross_entropy(scores, labels, label_smoothing=0.1)

    def score(self, stage: Stage, batch: Examples) -> str:
        verdicts = torch.cat([self.classifier(x).argmax(1) for x in self.tensor(batch).split(100)])
        return f"accuracy {(verdicts.cpu().numpy() == batch.labels).mean():.2%}"
