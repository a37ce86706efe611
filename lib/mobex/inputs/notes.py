"""What the user should know about their files, short of an error."""

from typing import NamedTuple


class Note(NamedTuple):
    text: str
    examples: str = ""  # of the areas in question, which only `mobex check` shows

    def __str__(self) -> str:
        return f"{self.text} Such as: {self.examples}." if self.examples else self.text
