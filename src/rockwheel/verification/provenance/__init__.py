"""How each file came into a wheel. It needs pydantic and scikit-build-core, so import it only for a build folder."""

from rockwheel.verification.provenance.install_rules import Provenance, check_install_rules

__all__ = ["Provenance", "check_install_rules"]
