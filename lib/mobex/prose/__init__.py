"""Tables and sentences: a tidy frame goes in, with the study for its labels."""
