"""What follows from which inputs a model reads, whatever it does with them."""

from dataclasses import replace

from butfor.errors import listed
from butfor.perturb import Audit
from butfor.proof.results import Proof
from butfor.stats import Verdict


def by_structure(audit: Audit) -> Proof | None:
    """The answer where no twin differs from its person in any input. Otherwise None."""
    if audit.twins_can_differ:
        return None
    domain = dict.fromkeys([*audit.spec.sensitive, *audit.reads], "any value")
    if not audit.other_inputs:
        reason = "The model reads only allowed inputs, so nobody flips, under any causal graph."
        return Proof(Verdict.PROVED, "structure", reason, domain=domain)
    if audit.spec.graph is None:
        return Proof(
            Verdict.INCONCLUSIVE,
            None,
            "The model reads no sensitive input, so it has no direct flips by construction. That "
            f"is no reason to pass: it reads {listed(audit.other_inputs)}, which the spec does not "
            "allow and which a sensitive attribute may sway.",
            "Give the spec a `graph`, or run certify, whose proxy test looks at those inputs.",
        )
    reason = (
        "The model reads no sensitive input, and in the graph every path from a sensitive "
        "attribute to one of its inputs passes through an allowed variable, so nobody flips."
    )
    return under_graph(audit, Proof(Verdict.PROVED, "structure", reason, domain=domain))


def under_graph(audit: Audit, proof: Proof) -> Proof:
    """A proof that holds some inputs still is only as good as the graph that says they stay so."""
    if not audit.other_inputs:
        return proof
    check = audit.graph_check
    if check is not None and check.contradicted:
        return replace(
            proof,
            verdict=Verdict.INCONCLUSIVE,
            reason="Nobody flips if the graph and equations are right, but the data contradicts "
            f"them. {check.sentences[0]}",
            next_step="Correct the graph or the equations, and prove again.",
        )
    if check is not None and audit.spec.graph is not None:
        tested = (
            f"{check.people:,} people do not contradict it" if check.people else "it is untested"
        )
        return replace(proof, assumptions=(f"This assumes that the graph is right; {tested}.",))
    assumed = ("This assumes that the equations are right.",) * (check is not None)
    moved = audit.structure.reached(audit.reads)
    if still := [column for column in audit.other_inputs if column not in moved]:
        assumed += (held_still(still),)
    return replace(proof, assumptions=assumed)


def held_still(columns: list[str] | tuple[str, ...]) -> str:
    return (
        f"With no graph, a twin keeps {listed(columns)} unchanged, although the spec does not "
        "allow them. Whether they stand in for a sensitive attribute is for the proxy test."
    )
