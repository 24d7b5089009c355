"""Bad gateway flags end in one line, before any cluster is asked."""

import pytest

from tests.cli.support import tidegate


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        (["--gateway=public"], "--gateway: 'public' is not NAMESPACE/NAME"),
        (["--gateway=a/b/c"], "--gateway: 'a/b/c' is not NAMESPACE/NAME"),
        (["--gateway=a/b", "--domain=Models.test:80"], "--domain: 'Models.test:80' is not"),
        (["--gateway=a/b", "--gateway-drain-period=30"], "--gateway-drain-period: '30' is not"),
        (["--cluster-domain=svc cluster"], "--cluster-domain: 'svc cluster' is not a DNS name"),
    ],
)
def test_a_bad_flag_is_named(flags, complaint, tmp_path):
    done = tidegate("controller", f"--kubeconfig={tmp_path / 'absent'}", *flags)
    assert done.returncode
    [line] = done.stderr.splitlines()
    assert complaint in line
