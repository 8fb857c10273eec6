"""Fitting mechanisms and making every person's twin, beside DoWhy, and whether the two agree.

The graph has six nodes. DoWhy pins an old SciPy, so the first run gives it an environment of its
own. DoWhy sets s to 1 for everyone; butfor gives everyone the other value, which is no less work.
"""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from harness import ROOT, compare, heading, seconds

DOWHY = ROOT / ".venv-dowhy"
EDGES = [tuple(edge) for edge in ("sa", "ca", "sb", "ab", "bx", "cx", "xy", "ay")]
TARGET_ROWS = 100_000
CASES = [(2_000, False), (TARGET_ROWS, False), (TARGET_ROWS, True)]


def people(rows, curved):
    rng = np.random.default_rng(rows)
    bend = np.tanh if curved else np.positive
    s, (c, *noise) = rng.integers(0, 2, rows), rng.normal(size=(5, rows))
    a = s + bend(2 * c) + noise[0]
    b = 0.5 * s + bend(a) + noise[1]
    x = 2 * bend(b) - c + noise[2]
    return pd.DataFrame({"s": s, "c": c, "a": a, "b": b, "x": x, "y": x + bend(a) + noise[3]})


def ours(data, linear):
    import butfor

    spec = butfor.Spec(sensitive="s", graph=EDGES)
    return butfor.twins(data, spec, mechanisms=butfor.fit_mechanisms(data, spec, linear=linear))


def dowhy(data, linear):
    import networkx as nx
    from dowhy import gcm

    gcm.config.disable_progress_bars()
    model = gcm.InvertibleStructuralCausalModel(nx.DiGraph(EDGES))
    if linear:
        for node in data:
            model.set_causal_mechanism(
                node,
                gcm.EmpiricalDistribution()
                if node in "sc"
                else gcm.AdditiveNoiseModel(gcm.ml.create_linear_regressor()),
            )
    else:
        gcm.auto.assign_causal_mechanisms(model, data)
    gcm.fit(model, data)
    return gcm.counterfactual_samples(model, {"s": lambda _: 1}, observed_data=data)


def kept(results, job, *arguments):
    """DoWhy's automatic choice is too slow to run once more for its answer."""
    results.append(job(*arguments))


def run_dowhy(folder):
    """Runs in the peer's environment."""
    for case, (rows, curved) in enumerate(CASES):
        data = people(rows, curved)
        for linear in (False, True):
            runs = []
            time = seconds(partial(kept, runs, dowhy, data, linear), repeats=7)
            np.savez(Path(folder, f"{case}{linear}"), time=time, y=runs[0]["y"].to_numpy(float))


def main():
    python = DOWHY / "bin" / "python"
    uv = [sys.executable, "-m", "uv", "--quiet"]
    if not python.exists():
        subprocess.run([*uv, "venv", "--python", sys.executable, DOWHY], check=True)
    subprocess.run([*uv, "pip", "install", "--python", python, "dowhy"], check=True)
    agreement = []
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([python, __file__, folder], check=True, stdout=subprocess.DEVNULL)
        heading("Fit and counterfactuals on a graph of six nodes")
        for case, (rows, curved) in enumerate(CASES):
            data = people(rows, curved)
            for linear, peer, target in ((False, "automatic", 2), (True, "told linear", 1)):
                job = f"{rows:,} rows, {'curved' if curved else 'linear'} data, {peer}"
                with np.load(Path(folder, f"{case}{linear}.npz")) as theirs:
                    gaps = (ours(data, linear)["y"].to_numpy() - theirs["y"])[data["s"] == 0]
                    time = seconds(partial(ours, data, linear), repeats=7)
                    aim = target if rows == TARGET_ROWS else None
                    compare(job, time, "DoWhy", float(theirs["time"]), aim)
                agreement.append(
                    f"| {job} | {np.abs(gaps).mean():.2g} | {np.abs(gaps).max():.2g} |"
                )
    print("\n| twins' y, against DoWhy's | mean difference | largest |\n| --- | --- | --- |")
    print("\n".join(agreement))


if __name__ == "__main__":
    run_dowhy(sys.argv[1]) if sys.argv[1:] else main()
