"""How work in progress tells a person about itself."""


class Progress:
    """Says nothing. The command line overrides each method."""

    def note(self, text: str) -> None:
        """A line that stays."""

    def warn(self, text: str) -> None:
        """A line that stays and stands out."""

    def begin_job(self, title: str) -> None: ...

    def end_job(self) -> None: ...

    def begin_step(self, name: str) -> None: ...

    def update(self, text: str, done: float = 0, total: float = 0) -> None:
        """Replace the live line; with a total, show a bar."""

    def end_step(self, name: str, status: str, seconds: float) -> None: ...
