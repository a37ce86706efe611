"""From files, as their publishers save them, to a cross-section."""
