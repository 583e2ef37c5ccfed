"""The certificate checker, written from docs/certificate.md. It shares no code with relucert."""

from relucert_check.checking import check
from relucert_check.errors import CheckError
from relucert_check.established import Established

__all__ = ["CheckError", "Established", "check"]
