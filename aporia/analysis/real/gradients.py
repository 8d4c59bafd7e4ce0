"""Adds to a lifted function the gradients that its framework really computes.

Each is a real function of its own, whose results are the gradient: it is lifted, and compared with the real backward
pass, as any other is. It then joins the model as the rule of a claim.
"""

from collections.abc import Mapping, Sequence
from dataclasses import field, replace

from aporia.analysis.ranges import narrowed
from aporia.analysis.real.comparing import compare
from aporia.execute.executor import Checkpoint
from aporia.frontends.real import NOT_LIFTED, Lifted, Obstacle, RealFunction, SourceFiles
from aporia.frontends.seam import Doubt
from aporia.ir.builder import without_guards
from aporia.ir.elements import read_element
from aporia.ir.gradients import DEFAULT_CLAIM, with_lifted_gradient, with_obstacle
from aporia.ir.joining import joined
from aporia.ir.model import Gradient, Model, Precision
from aporia.ir.verify import InvalidModel
from aporia.records import record


class NeedsWiderFormat(Exception):
    """A backward pass computes in a wider format than the forward pass that was lifted."""

    def __init__(self, precision: Precision) -> None:
        self.precision = precision


@record(frozen=False)
class BackwardPasses:
    """`model` is the function joined to its `contract`. `supplied` says which number that it returns each output is."""

    model: Model
    contract: Model
    domain: Model  # has its inputs and assumptions
    supplied: Sequence[str]
    real: RealFunction
    narrowing: Mapping[str, tuple[float, float]]
    files: SourceFiles
    checkpoint: Checkpoint
    functions: dict[str, RealFunction] = field(default_factory=dict)  # by the text of a claim, its real gradient
    doubts: list[Doubt] = field(default_factory=list)
    unjudged: str = ""  # why the default claim has no rule, though it should have
    without_default: Model | None = None  # the model as it was before that claim got its rule

    def add_all(self) -> None:
        """Raises `NeedsWiderFormat`."""
        self._add_default_claim()
        for index, claim in enumerate(self.model.gradients):
            self.without_default = None if claim.is_asked else self.model
            try:
                self._add(index, claim)
            except (Obstacle, InvalidModel) as obstacle:
                self.model = with_obstacle(self.model, index, str(obstacle))
                if not claim.is_asked:
                    self.unjudged = f"its gradient was not judged, as {obstacle}"
                    self.doubts.append(Doubt("its gradient was not judged"))

    def _add_default_claim(self) -> None:
        model = self.model
        results = tuple(index for index, result in enumerate(self.contract.results) if result.kind == "output")
        inputs = tuple(index for index, spec in enumerate(model.inputs) if spec.kind == "real")
        is_covered = any({*results} <= {*each.results} and {*inputs} <= {*each.inputs} for each in model.gradients)
        if results and inputs and not is_covered:
            claim = Gradient(results, inputs, DEFAULT_CLAIM, model.span, is_asked=False)
            self.model = replace(model, gradients=(*model.gradients, claim))

    def _add(self, index: int, claim: Gradient) -> None:
        returned = dict(zip((each.register for each in self.contract.outputs), self.supplied, strict=True))
        names = [returned.get(self.contract.results[result].register, "") for result in claim.results]
        if not all(names):
            raise Obstacle("the framework has a gradient only of what the function returns")
        real = replace(self.real, gradient_of=tuple(names), widened_to=self.model.precision)
        lifted = real.lift(self.files, self.checkpoint)
        if lifted.model.precision != self.model.precision:
            raise NeedsWiderFormat(lifted.model.precision)
        self._check_ends(lifted.model)
        places = {
            element.index[0]: each.register for each in lifted.model.results if (element := read_element(each.name))
        }
        elements = [places[place] for place in claim.inputs if place in places]
        if not elements and claim.is_asked:
            raise Obstacle("none of those inputs is a tensor that the framework has a derivative by")
        self._compare(lifted, real)
        self.model = with_lifted_gradient(self.model, index, without_guards(lifted.model), elements)
        self.functions[claim.text] = real

    def _check_ends(self, backward: Model) -> None:
        """The forward pass has its own guards. Any other would be lost."""
        known = {(error.exception, error.span) for error in self.model.errors}
        for error in backward.errors:
            if error.exception == NOT_LIFTED and (error.exception, error.span) not in known:
                raise Obstacle(error.message, error.span)
            if (error.exception, error.span) not in known:
                raise Obstacle(f"asking for it raises {error.text}")

    def _compare(self, lifted: Lifted, real: RealFunction) -> None:
        # Only a contract that is a model of its own has outputs here, and any number will do for those.
        outputs = [replace(each, register=0) for each in self.domain.outputs]
        compared = narrowed(joined(self.domain, lifted.with_arms, outputs), self.narrowing)
        compared = replace(compared, results=lifted.with_arms.results, relations=(), gradients=())
        comparison = compare(compared, real, lifted.is_reordered, True, self.checkpoint)
        self.doubts += comparison.unrun.values()
        if lifted.is_reordered:
            self.doubts.append(Doubt("the real backward pass may round a sum or a function in another way"))
