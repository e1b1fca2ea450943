"""Formats as the inputs of other engines. Import the module for yours; each needs its own extra."""
