"""Several faults in one message, so that mending a study does not take a run for each."""

from collections.abc import Iterator
from contextlib import contextmanager

from mobex.base.errors import InputError

MOST_SHOWN = 12


class ManyFaultsError(InputError):
    def __init__(self, messages: list[str]) -> None:
        self.messages = messages
        super().__init__(messages)

    def __str__(self) -> str:
        shown = [f"{n}. {text}" for n, text in enumerate(self.messages[:MOST_SHOWN], 1)]
        which = ", of which these come first" if len(self.messages) > MOST_SHOWN else ""
        return "\n\n".join([f"{len(self.messages)} faults{which}:", *shown])


class Faults:
    """Gathers the errors of steps that do not depend on each other."""

    def __init__(self) -> None:
        self.errors = list[InputError]()

    def add(self, message: str) -> None:
        self.errors.append(InputError(message))

    @contextmanager
    def gathered(self) -> Iterator[None]:
        try:
            yield
        except ManyFaultsError as error:
            self.errors += map(InputError, error.messages)
        except InputError as error:
            self.errors.append(error)

    def raise_any(self) -> None:
        messages = list(dict.fromkeys(map(str, self.errors)))
        if messages:
            raise self.errors[0] if len(messages) == 1 else ManyFaultsError(messages)
