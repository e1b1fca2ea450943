"""Which rank a process is, and of how many."""

import os
from typing import Any, TypeAlias

import torch.distributed as dist

from fastsplit.errors import ConfigError
from fastsplit.readers.options import parse_count

Ranks: TypeAlias = tuple[int, int]  # The rank and the world size.


def parse_ranks(rank: Any, world_size: Any) -> Ranks:
    rank, world_size = parse_count("rank", rank), parse_count("world_size", world_size, 1)
    if rank >= world_size:
        raise ConfigError(f"rank must be below world_size, {world_size}, got {rank}")
    return rank, world_size


def group_ranks() -> Ranks | None:
    return (dist.get_rank(), dist.get_world_size()) if dist.is_available() and dist.is_initialized() else None


def environment_ranks() -> Ranks:
    """As `torchrun` sets them."""
    texts = [os.environ.get(name) for name in ("RANK", "WORLD_SIZE")]
    if texts[1] in (None, "1"):
        return 0, 1
    return parse_ranks(*(int(text) if text and text.isdecimal() else text for text in texts))
