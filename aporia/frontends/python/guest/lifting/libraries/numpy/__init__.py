"""NumPy. The functions that it writes in Python need no entry: they are followed through their source."""

from ...registry import Library
from .elementwise import ELEMENTWISE
from .functions import FUNCTIONS
from .methods import METHODS
from .reductions import REDUCTIONS
from .subclasses import SUBCLASSES, adopt, open_twin
from .twins import TWINS

LIBRARY = Library(
    {"numpy": {**ELEMENTWISE, **FUNCTIONS, **METHODS, **REDUCTIONS, **SUBCLASSES, **TWINS}},
    pure=r"numpy\..*",
    impure=r"save|load|file|dump|memmap|genfromtxt|\.set(?!diff|xor)|delitem|ndarray(\.(fill|put|sort|resize|partition)|$)",
    adopt=adopt,
    open=open_twin,
)
