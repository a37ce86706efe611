"""The basis-expansion model with a horseshoe prior (section 5, appendix D)."""
