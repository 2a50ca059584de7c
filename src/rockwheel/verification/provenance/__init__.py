"""Finds out how each file came into a wheel: by a CMake install rule, or in some other way.

This package needs pydantic and scikit-build-core, which are slow to import. Import it only for a build folder.
"""

from rockwheel.verification.provenance.install_rules import Provenance, check_install_rules

__all__ = ["Provenance", "check_install_rules"]
