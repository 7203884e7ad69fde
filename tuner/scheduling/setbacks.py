"""What can end an attempt on a card without being the trial's fault, and how its next attempt then differs."""

from dataclasses import dataclass

from tuner.scheduling.jobs import Finished, Job

MAX_REFUSALS = 5  # by a card that worked when the search started


@dataclass
class Setbacks:
    """Of one trial. They are forgotten at the next start of the search, whose hardware may differ."""

    alone_until: int | None = None  # it has a card to itself until it has trained past so many examples
    without_graphs: bool = False
    refusals: int = 0
    notice: str | None = None  # for its next attempt to report

    def excuse(self, job: Job, finished: Finished, examples: int) -> bool:
        """Whether the trial simply goes on after this ending, which came at so many examples.

        Under MPS, one process's fault is reported to all on its card, and nothing says whose it was. So each of them
        repeats its last steps alone. Until they have all ended, the card also refuses new processes.
        """
        self.notice = None
        match finished.reason:
            case "card_fault" if job.request.gpus < 1 and job.stops:
                self.alone_until = examples
                cause = f"A shared card failed ({finished.message})."
                self.notice = (
                    f"{cause} To show whether it was the cause, it repeats its last steps on a card of its own."
                )
            case "no_card" if job.cards and self.refusals < MAX_REFUSALS:
                self.refusals += 1
            case "no_graphs" if not self.without_graphs:
                self.without_graphs, self.notice = True, finished.message
            case reason:
                if reason in ("done", "interrupted"):
                    self.alone_until = None
                return False
        return True
