from controller.kube.objects import Key
from controller.reconcilers.pacing import Pacer

FIRST = Key("ns", "first")


def test_a_lone_change_waits_a_moment():
    pacer = Pacer()
    assert pacer.wait(FIRST, now=0) == 0.25
    assert pacer.wait(FIRST, now=0.25) is None


def test_a_burst_that_follows_a_change_lengthens_its_wait_up_to_a_limit():
    pacer = Pacer()
    pacer.wait(FIRST, now=0)
    for number in range(1000):
        pacer.wait(Key("ns", str(number)), now=0.1)
    assert pacer.wait(FIRST, now=1) == 14
    assert pacer.wait(FIRST, now=15) is None
