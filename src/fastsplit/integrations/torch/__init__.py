"""A format as a PyTorch dataset."""

from importlib.util import find_spec

from fastsplit.errors import missing_extra

if find_spec("torch") is None:
    raise missing_extra("PyTorch", "torch")

from fastsplit.integrations.torch.dataset import LineDataset
from fastsplit.integrations.torch.loader import LineLoader

__all__ = ["LineDataset", "LineLoader"]
