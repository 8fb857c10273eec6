"""Run a certificate's checks again, on the model and data that it names, and compare."""

from collections.abc import Iterator
from math import isclose
from os import PathLike
from typing import Any, Unpack

from butfor.adapters.digest import model_digest
from butfor.adapters.loading import load_model
from butfor.certificate.issuing import issue
from butfor.certificate.stored_spec import restored_spec, stored_spec
from butfor.errors import CertificateError, NotGenuineError
from butfor.perturb import Running, prepare
from butfor.record.document import Document
from butfor.spec import Spec

# Another machine may round a fitted estimate differently. Counts and verdicts must be equal.
RELATIVE_ROUNDING = 1e-4
# These say when and where a certificate was made, not what was found.
CIRCUMSTANCES: dict[str, Any] = {
    "issued": True,
    "versions": True,
    "data": {"source"},
    "model": {"kind", "scoring"},
    "assumptions": True,
}


def reproduce(
    document: Document, model: Any, data: Any, spec: Spec | None, **running: Unpack[Running]
) -> None:
    if data is None or (model is None) != (document.model is None):
        needed = "the data and no model" if document.model is None else "both model and data"
        raise CertificateError(f"To run this certificate's checks again, give {needed}.")
    if document.model is not None and document.model.sha256 is not None:
        model = load_model(model) if isinstance(model, str | PathLike) else model
        if model_digest(model).sha256 != document.model.sha256:
            raise NotGenuineError("The certificate is for another model: the digests differ.")
    audit = prepare(
        model, data, spec or restored_spec(document.spec), seed=document.seed, **running
    )
    if audit.table.digest() != document.data.sha256:
        raise NotGenuineError(
            f"The certificate is for other data: the digests differ. It was made from "
            f"{document.data.rows:,} rows, and these are {audit.table.rows:,}."
        )
    if stored_spec(audit.spec) != document.spec:
        raise NotGenuineError("The certificate is for another spec.")
    _compare(document, issue(audit, document.timeout, document.remedies is not None).document)


def _compare(claimed: Document, found: Document) -> None:
    left_out = dict(CIRCUMSTANCES)
    # How far the prover gets before a time-out depends on the machine, and so does the wording.
    results = (claimed.proof, claimed.worst_gap, found.proof, found.worst_gap)
    if any(result is not None and result.timed_out for result in results):
        left_out |= dict.fromkeys(("proof", "worst_gap", "search", "summary", "next_step"), True)
        left_out["checks"] = {"__all__": {"reason", "next_step"}}
    sides = [each.model_dump(mode="json", exclude=left_out) for each in (claimed, found)]
    difference = next(_differences(sides[0], sides[1], ()), None)
    if difference is None:
        return
    changed = [
        f"{name} {version} (here {found.versions[name]})"
        for name, version in claimed.versions.items()
        if found.versions.get(name, version) != version
    ]
    hint = f" It was made with {', '.join(changed)}." if changed else ""
    raise NotGenuineError(f"Running the checks again gave another result: {difference}.{hint}")


def _differences(claimed: Any, found: Any, place: tuple[Any, ...]) -> Iterator[str]:
    if isinstance(claimed, dict) and isinstance(found, dict):
        for key in claimed | found:
            yield from _differences(claimed.get(key), found.get(key), (*place, key))
    elif isinstance(claimed, list) and isinstance(found, list) and len(claimed) == len(found):
        for index, pair in enumerate(zip(claimed, found, strict=True)):
            yield from _differences(*pair, (*place, index))
    elif claimed != found and not (
        isinstance(claimed, float)
        and isinstance(found, float)
        and isclose(claimed, found, rel_tol=RELATIVE_ROUNDING, abs_tol=1e-7)
    ):
        where = ".".join(map(str, place))
        yield f"{where} is {claimed!r:.200} in the certificate, and {found!r:.200} here"
