"""Where bytes come from: listing, open files, streams and reading ahead."""
