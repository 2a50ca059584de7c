"""Defines how work in progress reports to a person."""


class Progress:
    """Receives progress and shows none of it. The command line's terminal overrides the methods."""

    def note(self, text: str) -> None:
        """Show a line that stays on the screen."""

    def warn(self, text: str) -> None:
        """Show a line that stays on the screen and stands out."""

    def begin_job(self, title: str) -> None:
        """Start the output of one job, which is one wheel's build."""

    def end_job(self) -> None:
        """End the output of the current job."""

    def begin_step(self, name: str) -> None:
        """Start a step, to which the following updates belong."""

    def update(self, text: str, done: float = 0, total: float = 0) -> None:
        """Replace the line that says what the step is doing. With a total, it shows a bar."""

    def end_step(self, name: str, status: str, seconds: float) -> None:
        """Replace that line with the step's result."""
