"""Work over many splits: sharing them out, running them on workers, and keeping the results."""
