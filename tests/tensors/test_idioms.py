"""What is proposed for tensor code. This needs neither framework, and tries nothing."""

import pytest

from aporia.frontends.python.tensor_idioms import tensor_idioms
from aporia.source.sources import Sources
from aporia.source.spans import Span

IMPORTS = {"torch": "import torch\nimport torch.nn.functional as F\n", "jax": "import jax.numpy as jnp\n"}


def proposed(body, framework="torch"):
    """The bodies after each idiom. The blamed operation stands between « and »."""
    marked = f"{IMPORTS[framework]}def f(x, y, eps=1e-8):\n" + "".join(f"    {line}\n" for line in body.split("\n"))
    ((number, line),) = [each for each in enumerate(marked.split("\n"), 1) if "«" in each[1]]
    origin = Span(number, line.index("«") + 1, number, line.index("»"))
    sources = Sources(marked.replace("«", "").replace("»", ""), "f.py")
    texts = [each.sources.text for each in tensor_idioms(sources, origin, framework)]
    return ["\n".join(line[4:] for line in text.split("\n") if line.startswith("    ")) for text in texts]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("p = F.softmax(x, dim=1)\nreturn -«torch.log(p)»", "return -torch.log_softmax(x, 1)"),
        ("return «x.exp()».sum(-1, keepdim=True).log()", "return torch.logsumexp(x, -1, keepdim=True)"),
        ("return torch.log(torch.sum(«torch.exp(x)»))", "return torch.logsumexp(x.flatten(), 0)"),
        ("e = «torch.exp(x / y)»\nreturn e / e.sum(0)", "return torch.softmax(x / y, 0)"),
        ("return torch.log(«torch.exp(x)» + 1) * y", "return F.softplus(x) * y"),
        ("return «torch.log(1 - torch.sigmoid(x + y))»", "return F.logsigmoid(-(x + y))"),
        ("return «torch.acos(x @ y)»", "return torch.acos(torch.clamp(x @ y, -1, 1))"),
        (
            "return «x / (y + eps)»",
            "divisor = y + eps\nreturn x / torch.where(divisor == 0, torch.finfo(divisor.dtype).tiny, divisor)",
        ),
        (
            "ratio = «x / y»\nis_zero = y == 0\nreturn torch.where(is_zero, x, ratio)",
            "ratio = x / torch.where(y == 0, 1.0, y)\nis_zero = y == 0\nreturn torch.where(is_zero, x, ratio)",
        ),
    ],
)
def test_pytorch_code_gets_its_own_idiom(before, after):
    assert proposed(before)[0] == after


def test_jax_code_gets_its_own_idiom():
    assert proposed("return jnp.log(jnp.sum(«jnp.exp(x)», axis=-1))", "jax")[0] == "return jax.nn.logsumexp(x, -1)"


def test_a_name_that_is_read_elsewhere_stays():
    after = proposed("p = F.softmax(x, 1)\nreturn p * «p.log()»")[0]
    assert after == "p = F.softmax(x, 1)\nreturn p * torch.log_softmax(x, 1)"


@pytest.mark.parametrize(
    "body",
    [
        "p = F.softmax(x, 1)\nx = x + 1\nreturn «torch.log(p)» + x",
        "root = «torch.log(x)»\nreturn torch.where(root > 0, root, y)",
    ],
)
def test_no_name_is_read_where_it_has_another_value(body):
    assert proposed(body) == []
