"""Read a folder per category as `(category name, text)`, and print each category's commonest words.

    python examples/categories.py FOLDER

FOLDER holds, say, sport/1.txt, sport/2.txt.gz and science/1.txt.
"""

import sys
from collections import Counter, defaultdict
from pathlib import Path

import fastsplit as fs


def category(path):
    return Path(path).parent.name


def main(folder):
    words = defaultdict(Counter)
    for name, text in fs.WholeFileInputFormat(folder, recursive=True, key=category).records():
        words[name].update(text.lower().split())
    for name, counts in words.items():
        print(f"{name}:", *(word for word, _ in counts.most_common(3)))


if __name__ == "__main__":
    main(sys.argv[1])
