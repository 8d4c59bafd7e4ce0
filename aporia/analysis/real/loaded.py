"""A model that stands for a real function."""

from collections.abc import Callable, Mapping
from dataclasses import field
from functools import cached_property

from aporia.analysis.report import FunctionSummary
from aporia.frontends.editing import Editor
from aporia.frontends.functions import FunctionLanguage
from aporia.frontends.languages import MODELS, function_language_of
from aporia.frontends.real import Description, RealFunction
from aporia.frontends.seam import Corner, Doubt, LoadedModel
from aporia.ir.model import Model
from aporia.records import record
from aporia.source.allowing import Allowed, allowed_by
from aporia.source.sources import Sources


@record(kw_only=True)
class LoadedFunction(LoadedModel):
    """If the function was not lifted, the model is its contract, and `real` supplies the outputs."""

    summary: FunctionSummary
    real: RealFunction
    description: Description = field(repr=False)
    contract: Model = field(repr=False)
    reload: Callable[[Sources], LoadedModel] = field(repr=False)
    own_file: str = ""  # as `SourceFiles` takes it
    allowed_throughout: Allowed = frozenset()  # by comments in the contract
    suspects: tuple[Corner, ...] = ()  # points that lifting does not account for, so a campaign runs them
    # Of a black box:
    was_asked_as_black_box: bool = False
    twin: RealFunction | None = None
    domain: Model | None = field(default=None, repr=False)  # its contract's inputs and assumptions alone
    around: tuple[int, ...] = ()  # if it is lifted around its compiled calls: which results are its own
    # Of a lifted function. `compared` has every arm of its source, and all that it returns as its results.
    compared: Model | None = field(default=None, repr=False)
    supplied: tuple[str, ...] = ()  # which of those results each output is
    unopened: tuple[str, ...] = ()  # the parts of what it returns whose numbers are not judged
    unrun: Mapping[int, Doubt] = field(default_factory=dict)  # the doubts that a run through an arm would remove
    is_reordered: bool = False  # the real code may add up in another order
    gradients: Mapping[str, RealFunction] = field(default_factory=dict)  # the framework's own, by a claim's text
    without_default_gradient: Model | None = field(default=None, repr=False)
    unjudged_gradient: str = ""  # why one that is judged by default was not
    caveats: tuple[str, ...] = ()

    @cached_property
    def allowed(self) -> Allowed:
        allowed = self.allowed_throughout
        for file, text in self.sources.texts.items():
            if "aporia:" in text:
                path = self.sources.path_of(file)
                is_model = path.lower().endswith((*MODELS.suffixes, "<text>"))
                language = MODELS if is_model else function_language_of(path) or self.language
                allowed |= allowed_by(language.comments(text), file)
        return allowed

    def reloaded(self, sources: Sources) -> LoadedModel:
        return self.reload(sources)


def editor_of(loaded: LoadedModel) -> Editor:
    if isinstance(loaded, LoadedFunction) and isinstance(loaded.language, FunctionLanguage):
        return loaded.language.editor_for(loaded.real, loaded.sources)
    return loaded.language.editor(loaded.sources)
