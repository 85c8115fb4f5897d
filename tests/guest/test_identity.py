"""The BPF programs read namespaces from kernel types that differ between releases."""

from e2e.model import test_identity


class Identity(test_identity.Identity):
    pass
