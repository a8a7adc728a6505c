"""Takes page names, hosts, free text or log lines, and returns them without personal data or credentials."""

from footpath.urls.masking.lines import mask_log_line
from footpath.urls.masking.pages import (
    PLACEHOLDER,
    MaskCandidates,
    find_mask_candidates,
    mask_like_pages,
    mask_pages,
    mask_public_pages,
    mask_secrets,
)
from footpath.urls.masking.text import mask_hosts, mask_parameter_values, mask_text

__all__ = [
    "PLACEHOLDER",
    "MaskCandidates",
    "find_mask_candidates",
    "mask_hosts",
    "mask_like_pages",
    "mask_log_line",
    "mask_pages",
    "mask_parameter_values",
    "mask_public_pages",
    "mask_secrets",
    "mask_text",
]
