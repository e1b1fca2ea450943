"""Count the lines with ERROR in each object under an S3 prefix.

    python examples/s3_errors.py s3://bucket/logs [ENDPOINT]

The credentials come from the usual AWS variables and files. ENDPOINT is for a store other than AWS's.
"""

import sys
from collections import Counter

import fastsplit as fs

options = {"endpoint_url": sys.argv[2]} if len(sys.argv) > 2 else {}
logs = fs.TextInputFormat(sys.argv[1], recursive=True, storage_options=options)

errors = Counter()
for split in logs.get_splits():
    with logs.create_record_reader(split) as reader:
        errors[split.path] += sum("ERROR" in line for line in reader.values())

for path, count in errors.items():
    print(path, count)
