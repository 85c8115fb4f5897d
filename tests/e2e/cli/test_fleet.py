"""The recipe for many hosts in docs/containers.md, with rsyslog and DuckDB."""

import json
import re

import support
from support import CACHE, ROOT, TRACE, thorough


@thorough
class Fleet(support.Case):
    def block(self, language, host):
        [text] = re.findall(rf"(?s)```{language}\n(.*?)```", (ROOT / "docs/containers.md").read_text())
        return text.replace("/var/log/weft", f"{self.dir}/{host}").replace("/srv/traces", f"{self.dir}/all")

    def ship(self, host, *files):
        (self.dir / host).mkdir()
        log, shipped = self.dir / host / "trace.json", self.dir / f"all/{host}.json"
        self.command(TRACE, "--format", "json", "--failure", "-o", log, "cat", *files, status=1)
        (self.dir / "rsyslog.conf").write_text(
            f'global(localHostname="{host}" workDirectory="{self.dir}")\n' + self.block("rsyslog", host))
        [modules] = (CACHE / "rsyslog").glob("usr/lib/*/rsyslog")
        shipper = self.start(CACHE / "rsyslog/usr/sbin/rsyslogd", "-n", "-iNONE", f"-M{modules}/",
                             "-f", self.dir / "rsyslog.conf")
        support.wait_until(lambda: shipped.exists() and shipped.read_text().count("\n") ==
                           log.read_text().count("\n"), "rsyslog")
        shipper.terminate()
        shipper.wait()

    def test_a_question_across_two_traces(self):
        self.ship("one", "/missing/both", "/missing/both", "/missing/one")
        self.ship("two", "/missing/both")
        rows = json.loads(self.command(CACHE / "duckdb-cli/bin/duckdb", "-json", input=self.block("sql", "")).stdout)
        self.assertEqual([row for row in rows if (row["file"] or "").startswith("/missing")],
                         [{"file": "/missing/both", "hosts": 2, "calls": 3},
                          {"file": "/missing/one", "hosts": 1, "calls": 1}])
