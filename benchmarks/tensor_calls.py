"""One call of each activation and loss of `torch.nn.functional`, each `log_prob` of `torch.distributions`, and each
function of `jax.nn`. `tensors.py` says what the one-letter names stand for.
"""

_TORCH = """import torch
import torch.distributions as D
import torch.nn.functional as F

LABELS, SIGNS, COUNTS = torch.tensor([2, 0]), torch.tensor([1.0, -1.0]), torch.tensor([2.0, 0.0])
BITS, ROWS = torch.tensor([1.0, 0.0]), torch.tensor([[0.0, 1.0, 0.0], [1.0, 0.0, 0.0]])
MATRIX = torch.tensor([[2.0, 0.5], [0.5, 1.0]])
"""
HEADERS = {
    "torch.nn.functional": _TORCH,
    "torch.distributions": _TORCH,
    "jax.nn": "import jax\nimport jax.numpy as jnp\nfrom jax import nn\n",
}

_ACTIVATIONS = """relu relu6 elu selu celu leaky_relu rrelu gelu logsigmoid hardshrink tanhshrink softsign softplus
softshrink tanh sigmoid hardsigmoid hardtanh hardswish silu mish normalize"""
_LOSSES = "l1_loss mse_loss huber_loss smooth_l1_loss soft_margin_loss cosine_similarity pairwise_distance"
_FUNCTIONAL = {
    **{name: f"F.{name}(x)" for name in _ACTIVATIONS.split()},
    **{name: f"F.{name}(x, -1)" for name in ("softmin", "softmax", "log_softmax", "gumbel_softmax")},
    **{name: f"F.{name}(x, y)" for name in _LOSSES.split()},
    **{name: f"F.{name}(x, LABELS)" for name in ("cross_entropy", "nll_loss", "multi_margin_loss")},
    **{name: f"F.{name}(x, (3,))" for name in ("layer_norm", "rms_norm")},
    **{name: f"F.{name}(x, p)" for name in ("kl_div", "binary_cross_entropy_with_logits", "poisson_nll_loss")},
    **{name: f"F.{name}(x, y, z)" for name in ("triplet_margin_loss", "triplet_margin_with_distance_loss")},
    "threshold": "F.threshold(x, 0.5, -1.0)",
    "prelu": "F.prelu(x, u[:1])",
    "glu": "F.glu(x, 0)",
    "batch_norm": "F.batch_norm(x.T, None, None, training=True)",
    "group_norm": "F.group_norm(x[None], 2)",
    "instance_norm": "F.instance_norm(x[None])",
    "local_response_norm": "F.local_response_norm(x[None], 2)",
    "pdist": "F.pdist(x)",
    "binary_cross_entropy": "F.binary_cross_entropy(p, q)",
    "cosine_embedding_loss": "F.cosine_embedding_loss(x, y, SIGNS)",
    "ctc_loss": "F.ctc_loss(x.log_softmax(-1), LABELS[:1], (2,), (1,))",
    "gaussian_nll_loss": "F.gaussian_nll_loss(x, y, p)",
    "hinge_embedding_loss": "F.hinge_embedding_loss(r, SIGNS)",
    "margin_ranking_loss": "F.margin_ranking_loss(r, a, SIGNS)",
    "multilabel_margin_loss": "F.multilabel_margin_loss(x, torch.tensor([[2, -1, 0], [0, 1, -1]]))",
    "multilabel_soft_margin_loss": "F.multilabel_soft_margin_loss(x, ROWS)",
}

_DISTRIBUTIONS = {
    **{name: f"D.{name}(r, a).log_prob(b)" for name in ("Normal", "Cauchy", "Laplace", "Gumbel", "LogNormal")},
    **{name: f"D.{name}(a, b).log_prob(c)" for name in ("Gamma", "InverseGamma", "FisherSnedecor", "Weibull")},
    **{name: f"D.{name}(a).log_prob(b)" for name in ("Chi2", "Exponential", "HalfCauchy", "HalfNormal", "StudentT")},
    **{name: f"D.{name}(a, b).log_prob(u)" for name in ("Beta", "Kumaraswamy", "VonMises")},
    **{name: f"D.{name}(3, u).log_prob(COUNTS)" for name in ("Binomial", "NegativeBinomial")},
    "Bernoulli": "D.Bernoulli(u).log_prob(BITS)",
    "Categorical": "D.Categorical(logits=x).log_prob(LABELS)",
    "ContinuousBernoulli": "D.ContinuousBernoulli(u).log_prob(v)",
    "Dirichlet": "D.Dirichlet(p).log_prob(q / q.sum(-1, True))",
    "GeneralizedPareto": "D.GeneralizedPareto(-u, a, v).log_prob(b)",
    "Geometric": "D.Geometric(u).log_prob(COUNTS)",
    "Independent": "D.Independent(D.Normal(r, a), 1).log_prob(b)",
    "LKJCholesky": "D.LKJCholesky(2, a[0]).log_prob(torch.tensor([[1.0, 0.0], [0.6, 0.8]]))",
    "LogisticNormal": "D.LogisticNormal(r, a).log_prob(p[0] / p[0].sum())",
    "LowRankMultivariateNormal": "D.LowRankMultivariateNormal(r, u[:, None], a).log_prob(b)",
    "MixtureSameFamily": "D.MixtureSameFamily(D.Categorical(u), D.Normal(r, a)).log_prob(b)",
    "Multinomial": "D.Multinomial(1, logits=x).log_prob(ROWS)",
    "MultivariateNormal": "D.MultivariateNormal(r, MATRIX + a.diag()).log_prob(b)",
    "OneHotCategorical": "D.OneHotCategorical(p).log_prob(ROWS)",
    "OneHotCategoricalStraightThrough": "D.OneHotCategoricalStraightThrough(p).log_prob(ROWS)",
    "Pareto": "D.Pareto(u, a).log_prob(1 + b)",
    "Poisson": "D.Poisson(a).log_prob(COUNTS)",
    "RelaxedBernoulli": "D.RelaxedBernoulli(a[0], u).log_prob(v)",
    "RelaxedOneHotCategorical": "D.RelaxedOneHotCategorical(a[0], p).log_prob(q / q.sum(-1, True))",
    "TransformedDistribution": "D.TransformedDistribution(D.Normal(r, a), D.TanhTransform()).log_prob(u)",
    "Uniform": "D.Uniform(-a, 1 + b).log_prob(u)",
    "Wishart": "D.Wishart(2 + a[0], MATRIX + u.diag()).log_prob(MATRIX + b.diag())",
}

_JAX_ACTIVATIONS = """celu elu gelu hard_sigmoid hard_silu hard_swish hard_tanh identity leaky_relu log_sigmoid
log_softmax logmeanexp logsumexp mish relu relu6 selu sigmoid silu soft_sign softmax softplus sparse_plus sparse_sigmoid
squareplus standardize swish tanh"""
_JAX = {
    **{name: f"nn.{name}(x)" for name in _JAX_ACTIVATIONS.split()},
    "glu": "nn.glu(x, 0)",
    "log1mexp": "nn.log1mexp(a)",
    "one_hot": "nn.one_hot(x.argmax(-1), 3) * x",
    "dot_product_attention": "nn.dot_product_attention(x[:, None], y[:, None], z[:, None]).ravel()",
}

CALLS = {"torch.nn.functional": _FUNCTIONAL, "torch.distributions": _DISTRIBUTIONS, "jax.nn": _JAX}
