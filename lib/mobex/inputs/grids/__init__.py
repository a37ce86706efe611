"""From exposure grids to yearly means for each area."""
