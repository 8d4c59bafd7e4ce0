"""PyTorch and JAX themselves, in the interpreter that APORIA_LIBRARIES_PYTHON names."""

import os
import subprocess

import pytest

from aporia.analysis.real.loading import load_functions
from aporia.analysis.run import analyse
from aporia.analysis.settings import Settings
from aporia.frontends.functions import FunctionOptions
from aporia.frontends.languages import MODULES
from aporia.repair.repairs import Repairer

pytestmark = pytest.mark.e2e

TORCH = """
import torch
import torch.nn.functional as F

# aporia: precision f32
# aporia: input share[2] in [0, 1]
def bent(share):
    root = torch.pow(share, 1 / 3)
    return torch.where(share > 0.008856, root, 7.787 * share + 4 / 29)

# aporia: precision f32
# aporia: input x[2] in [-1, 1]
def length(x):
    return (x * x).sum().sqrt()

# aporia: precision f32
# aporia: input x[2] in [-1, 1]
# aporia: check differentiable(result wrt x)
def checked_length(x):
    return (x * x).sum().sqrt()

# aporia: precision f16
# aporia: input pixel[3] in [0, 1]
def saturation(pixel, eps=1e-8):
    brightest = pixel.amax(dim=-3)
    return (brightest - pixel.amin(dim=-3)) / (brightest + eps)

# aporia: precision f32
# aporia: input x[2] in [1, 400]
def mixed(x):
    with torch.autocast("cpu", dtype=torch.float16):
        return (x @ x).float()

# aporia: precision f32
# aporia: input x[3] in [-1, 1]
# aporia: input y[3] in [-1, 1]
# aporia: require result in [0, 4.1]
def squares(x, y):
    return ((x - y) ** 2).mean()

# aporia: precision f32
# aporia: input x[2] in [-60, 60]
def entropy(x):
    return F.cross_entropy(x, torch.tensor(0))

# aporia: precision f32
# aporia: input x[2] in [-1, 1]
def branching(x):
    out = torch.zeros_like(x)
    out[x > 0] = 2 * x[x > 0]
    if out.sum() > 1:
        return out * x.max(0).values
    return torch.tensor([out[1], 3.0])

class Scaled(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.layer, self.scale = torch.nn.Linear(2, 1), torch.nn.Parameter(torch.tensor(1.0))

    # aporia: input x[2] in [-1, 1]
    # aporia: input self.scale in [0, 2]
    def forward(self, x):
        return self.layer(x) / self.scale

class Square(torch.autograd.Function):
    @staticmethod
    def forward(context, x):
        context.save_for_backward(x)
        return x * x

    @staticmethod
    def backward(context, gradient):
        (x,) = context.saved_tensors
        return gradient * 2 * (x * x) / x

# aporia: input x[2] in [0, 1]
def custom(x):
    return Square.apply(x)

# aporia: precision f16
# aporia: input x[2] in [-4, 4]
def half_softmax(x):
    return F.softmax(x, -1)

# aporia: input x[2] in [0, 1]
def overwritten(x):
    return x.exp().add_(1)

# aporia: input x[2] in [0, 1]
def leaking(x):
    return x * torch.tensor(x.tolist()[0] > 0.999)

# aporia: input x[2] in [0, 1]
def noisy(x):
    return F.dropout(x, 1e-9)

# aporia: input x[2] in [0, 1]
def huge(x):
    return (x[0] * torch.ones(128, 128)).sum()
"""
JAX = """
import jax
import jax.numpy as jnp

@jax.custom_jvp
def soft(x):
    return jnp.logaddexp(x, 0)

soft.defjvps(lambda slope, _, x: jnp.exp(x) / (1 + jnp.exp(x)) * slope)

# aporia: input x[2] in [-10, 100]
def custom(x):
    return jax.jit(lambda each: 2 * each)(jax.vmap(soft)(x))

# aporia: input x[2] in [1, 2]
def force(x):
    if x[0] > 1.5:
        return -jax.grad(lambda r: jnp.sum(1 / r))(x)
    return jax.lax.scan(lambda total, each: (total + each, total * each), 0.0, x)[1] + x[jnp.argmax(x)]
"""


@pytest.fixture(scope="module")
def interpreter():
    if "APORIA_LIBRARIES_PYTHON" not in os.environ:
        pytest.skip("APORIA_LIBRARIES_PYTHON names no interpreter with PyTorch and JAX")
    return os.environ["APORIA_LIBRARIES_PYTHON"]


@pytest.fixture(scope="module")
def load(interpreter, tmp_path_factory):
    folder, options = tmp_path_factory.mktemp("tensors"), FunctionOptions(interpreter)
    files = {text: folder / name for text, name in ((TORCH, "for_torch.py"), (JAX, "for_jax.py"))}
    for text, file in files.items():
        file.write_text(text, encoding="utf-8")
    host = MODULES.host(str(files[TORCH]), options)
    yield lambda name, text=TORCH: next(load_functions(MODULES, host, str(files[text]), name, options))
    host.close()


def report_of(loaded):
    return analyse(loaded, Settings(budget=1500)).report


def blamed(report):
    return [(each.code, report.sources.text_at(each.origin)) for each in report.findings]


def test_a_gradient_that_leaks_from_the_arm_not_taken_is_found_and_can_be_rerun(load, interpreter):
    report = report_of(load("bent"))
    assert blamed(report) == [("non-finite", "torch.pow(share, 1 / 3)")]
    assert "gradient" in report.findings[0].message
    rerun = subprocess.run(
        [interpreter, "-c", report.findings[0].reproduce], capture_output=True, text=True, check=True
    )
    assert "nan" in rerun.stdout


def test_it_is_mended_with_a_second_where(load):
    (step,) = Repairer(load("bent"), Settings()).one_after_another()
    assert "torch.pow(torch.where(share > 0.008856, share, 1.0), 1 / 3)" in step.after.source
    assert step.after.verdict == "clean"


def test_no_true_derivative_is_a_hint_unless_it_is_checked(load):
    report = report_of(load("length"))
    assert (report.verdict, [hint.code for hint in report.hints]) == ("clean", ["no-derivative"])
    assert blamed(report_of(load("checked_length"))) == [("non-finite", "(x * x).sum().sqrt()")]


def test_an_epsilon_vanishes_in_half_precision_and_a_pixel_gets_its_axes(load):
    (finding,) = report_of(load("saturation")).findings
    assert (set(finding.witness.values()), finding.culprit) == ({0}, "rounding")
    assert "dtype=torch.float16)[:, None, None]" in finding.reproduce


def test_autocast_overflows_where_its_dtype_does(load):
    assert blamed(report_of(load("mixed"))) == [("non-finite", "x @ x")]


def test_plain_arithmetic_is_proved_with_its_gradient(load):
    loaded = load("squares")
    assert loaded.model.gradients[0].rule is not None
    assert report_of(loaded).volume.proved == 1


def test_the_frameworks_own_stable_form_is_clean_but_not_proved(load):
    report = report_of(load("entropy"))
    assert (report.verdict, report.volume.proved) == ("clean", 0)


def test_a_parameter_of_a_module_is_an_input(load):
    report = report_of(load("Scaled.forward"))
    assert ("non-finite", "self.layer(x) / self.scale") in blamed(report)
    assert any("by its weights is not judged" in each for each in report.caveats)


def test_a_custom_backward_pass_is_the_one_that_is_judged(load):
    assert [code for code, _ in blamed(report_of(load("custom")))] == ["non-finite"]


def test_a_backward_pass_that_raises_is_not_clean(load):
    report = report_of(load("overwritten"))
    assert report.verdict == "inconclusive"
    assert "inplace" in report.verdict_reason


@pytest.mark.parametrize(
    ("name", "text"), [("branching", TORCH), ("half_softmax", TORCH), ("force", JAX)], ids=["torch", "half", "jax"]
)
def test_branches_and_half_precision_kernels_are_lifted_forward_and_backward(load, name, text):
    loaded = load(name, text)
    assert (loaded.summary.reason, loaded.unjudged_gradient, len(loaded.gradients)) == (None, "", 1)


@pytest.mark.parametrize(("name", "reason"), [("leaking", "tolist"), ("noisy", "random"), ("huge", "smaller shape")])
def test_what_is_not_modelled_is_refused(load, name, reason):
    assert reason in load(name).summary.reason


def test_a_custom_derivative_is_the_one_that_is_judged(load):
    loaded = load("custom", JAX)
    assert loaded.model.precision == "f32"
    assert blamed(report_of(loaded)) == [("non-finite", "jnp.exp(x)")]
