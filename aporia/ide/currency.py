"""Whether a result is current, given its provenance and what is known of the edits since."""

from collections.abc import Mapping
from functools import cached_property
from typing import Literal

from aporia.frontends.contracts import allowed_throughout
from aporia.frontends.functions import FunctionLanguage
from aporia.frontends.languages import function_language_of, language_of
from aporia.frontends.outline import definition_named
from aporia.ide.files import Files
from aporia.ide.provenance import Choices, Provenance
from aporia.ide.relocation import Relocation
from aporia.ide.snapshot import Snapshot
from aporia.records import record
from aporia.source.allowing import Allowed, allowed_by

Standing = Literal["current", "unchecked", "fails", "passes", "gone"]


@record
class Recheck:
    """What was learnt of edited files, too slowly for a keystroke."""

    edits: Mapping[str, str | None]  # the `Currency.edits` that it is about
    harmless: tuple[str, ...]  # the files that have other words, such as a pair of brackets, for the same meaning
    standings: Mapping[int, Standing]  # by case; one that is absent could not be judged


class Currency:
    """`snapshot` is of the model's own text, if that is open and is a model; `wording` is that of the text that ran."""

    def __init__(
        self,
        provenance: Provenance,
        files: Files,
        choices: Choices | None,
        snapshot: Snapshot | None = None,
        wording: str = "",
        recheck: Recheck | None = None,
        function: str = "",
    ) -> None:
        self.provenance, self.snapshot, self.function = provenance, snapshot, function
        self.texts = {key: files.text(key) for key in provenance.texts}
        # The text of each file that differs. For the model's own, its wording: a comment then needs no recheck.
        self.edits = {key: self.texts[key] for key in provenance.edited(files)}
        own, harmless = provenance.keys[""], []
        if snapshot and snapshot.is_sound and own in self.edits:
            self.edits[own] = snapshot.wording
            if snapshot.wording == wording:
                harmless.append(own)
                del self.edits[own]
        self.recheck = recheck if recheck and recheck.edits == self.edits else None
        self.objection = provenance.objection(
            files, choices, [*harmless, *(self.recheck.harmless if self.recheck else ())]
        )
        self.needs_recheck = bool(self.edits) and self.recheck is None and (snapshot is None or snapshot.is_sound)
        self.has_other_choices = provenance.choices not in (None, choices)
        self.relocations = {
            file: Relocation(provenance.texts[key] or "", self.texts[key] or "", language_of(key))
            for file, key in provenance.keys.items()
        }

    @cached_property
    def allowed(self) -> Allowed:
        """By the comments of now, and by key."""
        allowed: Allowed = frozenset()
        for file, key in self.provenance.keys.items():
            if "aporia:" not in (text := self.texts[key] or ""):
                continue
            if self.snapshot and not file:
                allowed |= {(key, line, code) for _, line, code in self.snapshot.allowed}
            else:
                allowed |= allowed_by(language_of(key).comments(text), key)
            if not file and (language := function_language_of(key)):
                allowed |= {(key, line, code) for _, line, code in self._allowed_by_contract(language, text)}
        return allowed

    def _allowed_by_contract(self, language: FunctionLanguage, text: str) -> Allowed:
        own = [each.definition for each in language.contracts(text).contracts if each.definition.name == self.function]
        outline = language.outline(text)
        definition = own[-1] if own else definition_named(outline, self.function)
        return allowed_throughout(outline, definition.first_line) if definition else frozenset()


def out_of_date(objection: str) -> str:
    return objection and f"Out of date: {objection}."
