"""The calculations behind each notebook. They return tidy frames and sentences."""
