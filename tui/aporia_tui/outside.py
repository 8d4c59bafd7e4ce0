"""A campaign on outside code that the user has named. The worker imports this, so it must not import Textual."""

from dataclasses import dataclass

from aporia.analysis import jobs
from aporia.analysis.outside import NamedFunction, OutsideCode, Program
from aporia.analysis.report import Report
from aporia.analysis.settings import SettingsError

QUESTION = "Type the program that supplies the outputs, or --python FILE.py:FUNCTION.\nIt will run on this machine."


def read_answer(answer: str) -> OutsideCode:
    """Raises `SettingsError`."""
    flag, _, rest = answer.partition(" ")
    if flag == "--python":
        return NamedFunction(rest.strip())
    return Program(rest.strip() if flag == "--program" else answer)


@dataclass(frozen=True)
class OutsideCampaign(jobs.Campaign):
    outside: OutsideCode

    def __call__(self, context: jobs.Context) -> Report:
        from aporia.analysis.run import Progress, analyse

        # Rounds of outside code are few and slow, so each is worth a picture.
        def send(progress: Progress) -> None:
            context.send(jobs.Progress(progress.spent, progress.budget, progress.report()))

        loaded = jobs.load(self.text, self.path)
        try:
            return analyse(
                loaded, self.settings, outside=self.outside, checkpoint=context.checkpoint, on_progress=send
            ).report
        except SettingsError as error:
            raise jobs.JobError(str(error)) from None
