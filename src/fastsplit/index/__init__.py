"""`LineIndex`: any record of any file, by its number."""
