"""Open every kind of report in a real browser, at the widths of a phone and of a laptop."""

import json
import os
import re
import shutil
import subprocess
from functools import partial
from html import unescape
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest

from butfor import report
from tests.report.documents import HOSTILE, MAKERS, document

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    *(["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []),
]
# A page with every fault, to show that the probe can see them.
FAULTY = "<script>self.ran=1</script><img src=missing><p style=width:2000px>wide"
PROBE = """<link rel=icon href=data:,><script>
onload = () => {
  const seen = {};
  for (const frame of document.querySelectorAll("iframe")) {
    const view = frame.contentWindow, page = view.document, root = page.documentElement;
    const overflows = [340, 740, 1280].filter(width => {
      frame.width = width;
      return root.scrollWidth > root.clientWidth;
    });
    seen[frame.name] = {
      ran: Boolean(view.ran || top.attacked || page.scripts.length),
      fetched: view.performance.getEntriesByType("resource").length > 0,
      overflows,
      scrolls: [...page.querySelectorAll(".scrolls")].some(it => it.scrollWidth > it.clientWidth),
      names: [...page.querySelectorAll("bdi")].map(it => it.textContent),
    };
  }
  document.body.textContent = JSON.stringify(seen);
};
</script><body>"""


@pytest.mark.skipif(CHROMIUM is None, reason="needs Chromium on the PATH")
def test_no_script_runs_nothing_is_fetched_and_nothing_overflows(tmp_path):
    # The content security policy is taken out, so that it cannot hide a fault in the escaping.
    pages = {
        name: re.sub("<meta http-equiv.*?>", "", report.html(document(name))) for name in MAKERS
    }
    frames = ""
    for name, page in {**pages, "faulty": FAULTY}.items():
        (tmp_path / f"{name}.html").write_text(page, encoding="utf-8")
        frames += f'<iframe name="{name}" src="{name}.html" width=340></iframe>'
    (tmp_path / "index.html").write_text(PROBE + frames)

    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}/"
        command = [CHROMIUM, *FLAGS, f"--user-data-dir={tmp_path}/profile", "--dump-dom", address]
        try:
            dom = subprocess.check_output(command, encoding="utf-8", timeout=180)
        finally:
            server.shutdown()
    seen = json.loads(unescape(re.search("<body>(.*)</body>", dom)[1]))

    faults = {name: (it["ran"], it["fetched"], it["overflows"]) for name, it in seen.items()}
    assert faults.pop("faulty") == (True, True, [340, 740, 1280])
    assert faults == dict.fromkeys(MAKERS, (False, False, []))
    assert [name for name, it in seen.items() if it["scrolls"]] == []
    assert set(HOSTILE) <= set(seen["hostile"]["names"])
