"""Close the sim-to-real gap on robot arms."""

import pkgutil

# The generated `msg` and `srv` are installed in the environment. This finds them from a checkout.
__path__ = pkgutil.extend_path(__path__, __name__)
