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


def test_a_status_that_is_still_changing_waits_longer_while_the_burst_lasts():
    pacer, others = Pacer(), [Key("ns", str(number)) for number in range(1000)]
    for key in (FIRST, *others):
        pacer.wait(key, now=0)
    assert pacer.wait(FIRST, now=50, in_flux=True) == 10
    assert pacer.wait(FIRST, now=60, in_flux=True) is None
    assert pacer.wait(FIRST, now=20, in_flux=True) == 15
    for key in others:
        pacer.forget(key)
    assert pacer.wait(FIRST, now=35, in_flux=True) is None
