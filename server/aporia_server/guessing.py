"""A Python function that has no contract, checked on the ranges that a scan gives it. Runs in a worker."""

from typing import TYPE_CHECKING

from aporia.analysis.load import LoadedModel
from aporia.analysis.report import Report
from aporia.ide.jobs import CampaignJob, refusing
from aporia.records import record
from aporia.source.diagnostics import error
from aporia.source.sources import ModelError
from aporia.source.spans import NOWHERE
from aporia.workers.children import Context

if TYPE_CHECKING:
    from aporia.scan.examining import Scanned


@record
class GuessedJob(CampaignJob):
    """Its report is the scan's, in which a failure that only shows the ranges to be too wide is no finding."""

    def __call__(self, context: Context) -> Report:
        return self._scanned(context).report

    def contract(self, context: Context) -> tuple[str, ...]:
        """The statements that say what the scan ran."""
        contract = self._scanned(context).contract
        return (contract.statements or contract.inputs) if contract else ()

    def load(self) -> LoadedModel:
        from aporia.scan.leading import from_scan

        with refusing():
            found = from_scan(self._target, self.options)
            if found.loaded is None:
                raise self._refusal(found.scanned)
            return found.loaded

    @property
    def _target(self) -> str:
        return f"{self.sources.path}:{self.function}"

    def _scanned(self, context: Context) -> "Scanned":
        from aporia.scan.leading import scan_one

        flags = {"budget": self.choices.settings.budget, "target": self.choices.settings.target}
        with refusing():
            scanned = scan_one(self._target, self.options, flags, context.checkpoint)
            if scanned.standing != "run":
                raise self._refusal(scanned)
            return scanned

    def _refusal(self, scanned: "Scanned") -> ModelError:
        reason = scanned.report.verdict_reason.removeprefix("not scanned: ")
        message = "it needs a contract: " + reason.replace(f"{self.sources.path}:", "line ")
        return ModelError([error("contract", message, NOWHERE)], "", self.sources.path)
