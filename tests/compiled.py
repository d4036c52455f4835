"""Which kernels this process has compiled or loaded."""

import sys

from numba.core.dispatcher import Dispatcher


def loaded():
    modules = [module for name, module in sys.modules.items() if name.startswith("solvers.")]
    kernels = [k for module in modules for k in vars(module).values() if isinstance(k, Dispatcher)]
    return {(k.__name__, signature) for k in kernels for signature in k.signatures}
