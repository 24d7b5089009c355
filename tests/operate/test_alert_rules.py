from pathlib import Path

import pytest
import yaml

from tests.operate import shipped
from tests.operate.prometheus import promtool

CASES = Path(__file__).with_name("alert_cases.yaml")


@pytest.mark.heavy
def test_promtool_passes_the_cases(tmp_path):
    (tmp_path / "rules.yaml").write_text(yaml.safe_dump(shipped.rule_file()))
    (tmp_path / CASES.name).write_text(CASES.read_text())
    promtool("check", "rules", "--lint-fatal", "rules.yaml", cwd=tmp_path)
    promtool("test", "rules", CASES.name, cwd=tmp_path)


@pytest.mark.parametrize("alert", shipped.alerts())
def test_an_alert_has_a_case_in_which_it_fires_and_a_runbook_section(alert):
    expected = [
        sample["labels"]
        for case in yaml.safe_load(CASES.read_text())["tests"]
        for check in case["promql_expr_test"]
        for sample in check["exp_samples"]
    ]
    assert any(f'alertname="{alert}"' in labels for labels in expected)
    assert f"\n## {alert}\n" in shipped.document("runbook.md")
    assert shipped.alerts()[alert]["annotations"]["runbook"] == f"docs/runbook.md#{alert.lower()}"
