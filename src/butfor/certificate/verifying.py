"""Check that a certificate is what it claims to be, trusting nothing that came with it."""

from collections.abc import Iterator
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

from butfor.certificate.signing import check_signature
from butfor.certificate.stored_spec import spec_digest
from butfor.display import Shown
from butfor.errors import NotGenuineError
from butfor.record.base import overall_verdict
from butfor.record.document import Document
from butfor.record.reading import parse_document, read_bytes
from butfor.spec import Spec
from butfor.stats import Verdict


@dataclass(frozen=True, repr=False)
class Verification(Shown):
    """A certificate that withstood every check that was asked for."""

    document: Document
    signer: str | None
    """The SHA-256 fingerprint of the key that signed it. None if no signature was checked."""
    reproduced: bool
    """Whether the checks were run again, with the same results."""

    @property
    def verdict(self) -> Verdict:
        return self.document.verdict

    def _parts(self) -> Iterator[str]:
        yield f"The certificate of {self.document.issued[:10]} says {self.verdict}."
        if self.signer is None:
            yield "No signature was checked, so anyone could have written it."
        else:
            yield f"It is unchanged since it was signed with your key (SHA-256 {self.signer[:16]})."
        model = self.document.model
        if not self.reproduced:
            yield "It was not compared with a model or data."
        elif model is None or model.sha256 is None:
            yield "The data is the same, and running the checks again gave the same results."
            if model is not None:
                yield f"That does not show that the model is the same. {model.covers}"
        else:
            yield "The model and data are the same, and the checks gave the same results again."


def verify(
    certificate: str | PathLike[str],
    *,
    public_key: str | PathLike[str] | None = None,
    model: Any = None,
    data: Any = None,
    spec: Spec | None = None,
    **running: Any,
) -> Verification:
    """Raise NotGenuineError unless the certificate is genuine, whatever verdict it holds.

    With ``public_key``, check the signature beside it. With ``data`` and the model, compare their
    digests, run the checks again and compare the results. ``spec`` is needed only if it had
    equations in Python.

    >>> import butfor, pandas as pd, tempfile
    >>> people = pd.DataFrame({"sex": ["F", "M"] * 50, "hired": [0, 1] * 50})
    >>> spec = butfor.Spec(sensitive=["sex"], decision="hired", limits={"impact_ratio": 0.8})
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     verify(butfor.certify(None, people, spec).save(folder), data=people)
    The certificate of ... says FAILED.
    No signature was checked, so anyone could have written it.
    The data is the same, and running the checks again gave the same results.
    """
    path, content = read_bytes(Path(certificate))
    signer = None
    if public_key is not None:
        signer = check_signature(content, path.with_suffix(".sig"), Path(public_key))
    document = parse_document(content, path)
    if spec_digest(document.spec) != document.spec_sha256:
        raise NotGenuineError("The certificate was changed: its spec does not match its digest.")
    if document.verdict is not overall_verdict(document.checks):
        raise NotGenuineError("The certificate was changed: its checks give another verdict.")
    again = model is not None or data is not None or spec is not None
    if again:
        # Checking a signature should not wait for pandas and scikit-learn to load.
        from butfor.certificate.reproducing import reproduce

        reproduce(document, model, data, spec, **running)
    return Verification(document, signer, again)
