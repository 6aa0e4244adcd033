"""What follows from a family's PyMC distribution: the derivatives of its log density, and a variable."""

from collections.abc import Callable
from typing import Any

from ..core.graphs import Graph, Tensor, compiled, pt, softplus


@compiled
def derivative(dist: Callable[..., Tensor], order: int) -> Graph:
    """Of each row's log density in η, as a function of y, η, the dispersion and the shape."""
    import pymc as pm
    from pytensor.graph import ancestors, graph_replace, rewrite_graph

    y, eta, dispersion, shape = pt.dvectors(4)
    # These rewrites turn log(1 − sigmoid(η)) and its like into forms that stay finite for any η.
    rewrites = ("canonicalize", "stabilize")
    value: Tensor = rewrite_graph(unguarded(pm.logp(dist(eta, dispersion, shape), y), eta), include=rewrites)
    for _ in range(order):
        value = pt.grad(value.sum(), eta)  # rows are independent, so this holds each row's own derivative
    value = rewrite_graph(value, include=rewrites)
    slow = [each for each in ancestors([value]) if each.owner and each.owner.op == pt.softplus]
    value = graph_replace(value, {each: softplus(*each.owner.inputs) for each in slow})
    return [y, eta, dispersion, shape], [value]


def unguarded(logp: Tensor, eta: Tensor) -> Tensor:
    """Without PyMC's checks, and its special cases at the edges of the support.

    They cost more than the density does, and the one for a beta with α = 1 loses a term of the score.
    """
    from pymc.logprob.utils import CheckParameterValue
    from pytensor.graph import ancestors

    if not (node := logp.owner):
        return logp
    if isinstance(node.op, CheckParameterValue):
        return unguarded(node.inputs[0], eta)
    if (
        node.op == pt.switch
        and len(usual := [each for each in node.inputs[1:] if eta in ancestors([each])]) == 1
    ):
        return unguarded(usual[0], eta)
    return node.op.make_node(*(unguarded(each, eta) for each in node.inputs)).outputs[logp.index]


def register(dist: Tensor, name: str, dims: Any = None, **options: Any) -> Tensor:
    """A distribution as a variable of the current PyMC model."""
    import pymc as pm

    dims = (dims,) if isinstance(dims, str) else dims
    return pm.modelcontext(None).register_rv(dist, name, dims=dims, **options)
