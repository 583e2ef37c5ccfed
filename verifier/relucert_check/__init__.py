"""The certificate checker, written from docs/certificate.md. It shares no code with relucert."""

from relucert_check.errors import CheckError
from relucert_check.established import Established
from relucert_check.version1.checking import check

__all__ = ["CheckError", "Established", "check"]
