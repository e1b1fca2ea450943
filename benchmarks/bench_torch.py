"""PyTorch."""

from itertools import islice

import pytest
from torch.utils.data import DataLoader, IterableDataset, get_worker_info

import fastsplit as fs
from fastsplit.integrations.torch import LineDataset, LineLoader

BATCH = 1024


class EveryNthLine(IterableDataset):
    def __init__(self, path):
        self.path = path

    def __iter__(self):
        worker = get_worker_info()
        with open(self.path) as file:
            yield from islice(file, worker.id, None, worker.num_workers)


def errors(lines):
    return sum(1 for line in lines if "ERROR" in line)


@pytest.mark.parametrize("shuffle", [False, True])
@pytest.mark.parametrize("loader", [LineLoader, DataLoader])
def test_filter_and_count(race, inputs, loader, shuffle):
    """The workers filter, as they would tokenise. Our time includes the pass that counts the records."""
    path = inputs.lines()

    def count(loader, dataset):
        return sum(loader(dataset, BATCH, num_workers=2, collate_fn=errors))

    def ours():
        return count(loader, LineDataset(fs.TextInputFormat(path), shuffle))

    peers = {"every n-th line, in order": (lambda: count(DataLoader, EveryNthLine(path)), None if shuffle else 2)}
    race(f"`LineDataset`, `{loader.__name__}`" + ", shuffled" * shuffle, "log", ours, peers, path.stat().st_size)


def test_lines_sent_to_the_main_process(race, inputs):
    path = inputs.lines()

    def count(loader, dataset):
        return sum(map(errors, loader(dataset, BATCH, num_workers=2)))

    def ours():
        return count(LineLoader, LineDataset(fs.TextInputFormat(path)))

    peers = {"every n-th line, in order": (lambda: count(DataLoader, EveryNthLine(path)), None)}
    race("`LineLoader`, filtered in the main process", "log", ours, peers, path.stat().st_size)
