"""The compiled core: bytes to masks, masks to record bounds, bounds to Python objects."""
