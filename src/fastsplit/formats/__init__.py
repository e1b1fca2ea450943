"""Input formats: paths in, splits and readers out."""
