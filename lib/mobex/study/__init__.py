"""From a study file and its tables to one cross-section per year."""
