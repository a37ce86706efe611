"""Cross-sections, policies, fits and effects. Nothing here knows of files or studies."""
