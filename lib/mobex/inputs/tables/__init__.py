"""From a study's tables to a value for each area and year."""
