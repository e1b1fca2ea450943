"""Readers: a split in, its records out."""
