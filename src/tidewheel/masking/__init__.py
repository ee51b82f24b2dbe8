"""Hiding secrets in what is shown: by the name that they are under, and by their value."""

from tidewheel.masking.configured import configured_secrets
from tidewheel.masking.names import MASK, is_sensitive, mask_by_name, secrets_in
from tidewheel.masking.values import Masker, is_distinctive

__all__ = [
    "MASK",
    "Masker",
    "configured_secrets",
    "is_distinctive",
    "is_sensitive",
    "mask_by_name",
    "secrets_in",
]
