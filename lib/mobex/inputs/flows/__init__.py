"""Origin-destination flows: from publishers' files to one sparse matrix for each year."""
