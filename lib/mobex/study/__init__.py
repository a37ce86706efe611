"""A study: the way in to its data, its stored fits and its records."""
