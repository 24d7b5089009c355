"""The steps with real models: a canary under load, its promotion, and a bad one's rejection."""

import asyncio
import pickle
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

import aiohttp

from controller.api.conditions import ANALYSIS_FAILED
from controller.api.kfservice.service import KFSERVICE
from controller.cli.demo.stage import NAMESPACE, DemoStage
from controller.cli.explain.report import ShownState, WorkloadReport
from controller.cli.steer import promote_canary
from controller.kube.objects import Json, Key

NAME = "iris"
PERCENT = 20
_SAMPLE = 500
_CLIENTS = 4
_OLD, _NEW, _BAD = "regression", "tree", "mislabelled"


@dataclass(frozen=True)
class Models:
    """`flower` is one that all three classify differently, so each answer says who gave it."""

    folder: Path
    flower: list[float]
    by_prediction: dict[int, str]

    def spec(self, name: str) -> Json:
        uri = (self.folder / name).as_uri()
        return {"minReplicas": 1, "maxReplicas": 1, "scikitlearn": {"modelUri": uri}}


@dataclass
class SteadyLoad:
    url: str
    models: Models
    answers: list[str] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)

    async def send(self, session: aiohttp.ClientSession) -> None:
        body = {"instances": [self.models.flower]}
        while True:
            try:
                async with session.post(self.url, json=body, raise_for_status=True) as response:
                    [prediction] = (await response.json())["predictions"]
                self.answers.append(self.models.by_prediction[prediction])
            except (aiohttp.ClientError, TimeoutError, KeyError, ValueError) as error:
                self.failures.append(f"{type(error).__name__}: {error}")
            await asyncio.sleep(0.02)

    async def sample(self, size: int) -> Counter[str]:
        """Who answers the next requests, leaving out those already on their way."""
        start = len(self.answers) + _CLIENTS
        while len(self.answers) < start + size and not self.failures:
            await asyncio.sleep(0.05)
        return Counter(self.answers[start : start + size])


async def play(stage: DemoStage) -> None:
    stage.begin("Canary a scikit-learn model under load, then promote it")
    models = await asyncio.to_thread(_train, stage.cluster.nodes.folder / "models")
    stage.note("Trained a logistic regression and a decision tree on iris.")
    await stage.apply(KFSERVICE, NAME, {"default": models.spec(_OLD)})
    await stage.until(NAME, "the regression serves", lambda report: _splits(report, 100))

    load = SteadyLoad(f"{stage.cluster.router.url}/v1/models/{NAME}:predict", models)
    headers, timeout = {"Host": f"{NAME}.{NAMESPACE}"}, aiohttp.ClientTimeout(total=20)
    async with aiohttp.ClientSession(headers=headers, timeout=timeout) as session:
        clients = [asyncio.create_task(load.send(session)) for _ in range(_CLIENTS)]
        try:
            await _split(stage, load)
            await _promote(stage, load)
            await _reject(stage, load)
        finally:
            for client in clients:
                client.cancel()
            await asyncio.wait(clients)
    _claim_no_failure(stage, load)
    await stage.cluster.client.delete(KFSERVICE, Key(NAMESPACE, NAME))


async def _split(stage: DemoStage, load: SteadyLoad) -> None:
    stage.note(f"The regression serves. Sending {PERCENT}% of the load to the tree.")
    slots = {"default": load.models.spec(_OLD), "canary": load.models.spec(_NEW)}
    await stage.apply(KFSERVICE, NAME, slots | {"canaryTrafficPercent": PERCENT})
    await stage.until(
        NAME, "the canary serves", lambda report: _splits(report, 100 - PERCENT, PERCENT)
    )
    counts = await _sample(stage, load, _SAMPLE)
    share = 100 * counts[_NEW] / _SAMPLE
    stage.claim(
        abs(share - PERCENT) <= 1,
        f"of {_SAMPLE} answers, the regression gave {counts[_OLD]} and the tree {counts[_NEW]} "
        f"({share:.1f}%)",
    )


async def _promote(stage: DemoStage, load: SteadyLoad) -> None:
    client = stage.cluster.client
    await promote_canary(client, await client.get(KFSERVICE, Key(NAMESPACE, NAME)))
    await stage.until(NAME, "the tree is promoted", lambda report: _splits(report, 100))
    counts = await _sample(stage, load, 200)
    stage.claim(counts[_NEW] == 200, f"once promoted, the tree gave {counts[_NEW]} of 200 answers")


async def _reject(stage: DemoStage, load: SteadyLoad) -> None:
    stage.begin("Ship a model that gets Ready, and predicts wrongly")
    stage.note("Its species were mixed up in training. Its first step mirrors half of the load.")
    steps = [{"mirror": 50}, {"traffic": 20}]
    rollout = {"steps": steps, "analysis": {"maxDisagreement": 5}}
    before = len(load.answers)
    await stage.apply(KFSERVICE, NAME, {"default": load.models.spec(_BAD), "rollout": rollout})
    report = await stage.until(NAME, "it is rejected", lambda it: it.state is ShownState.ABORTED)
    assert report.abort is not None
    reason, answers = report.abort.reason, load.answers[before:]
    stage.claim(reason == ANALYSIS_FAILED, f"aborted, {reason}: {report.abort.message}")
    wrong = answers.count(_BAD)
    stage.claim(not wrong, f"it gave {wrong} of the {len(answers)} answers that callers got")


async def _sample(stage: DemoStage, load: SteadyLoad, size: int) -> Counter[str]:
    counts = await load.sample(size)
    if load.failures:
        _claim_no_failure(stage, load)
    return counts


def _claim_no_failure(stage: DemoStage, load: SteadyLoad) -> None:
    failed, first = len(load.failures), "".join(f"; {each}" for each in load.failures[:1])
    stage.claim(not failed, f"{failed} of {len(load.answers) + failed} requests failed{first}")


def _splits(report: WorkloadReport, *percents: int) -> bool:
    return (
        report.state is ShownState.READY
        and tuple(each.percent for each in report.traffic) == percents
    )


def _train(folder: Path) -> Models:
    from sklearn.datasets import load_iris
    from sklearn.linear_model import LogisticRegression
    from sklearn.tree import DecisionTreeClassifier

    flowers, species = load_iris(return_X_y=True)
    models = {_OLD: LogisticRegression(max_iter=1000), _NEW: DecisionTreeClassifier(random_state=0)}
    old, new = (models[name].fit(flowers, species).predict(flowers) for name in (_OLD, _NEW))
    disputed = (old != new).argmax()
    # The three species are 0, 1 and 2, and this shift gives the disputed flower the third.
    shift = 3 - old[disputed] - 2 * new[disputed]
    models[_BAD] = DecisionTreeClassifier(random_state=0).fit(flowers, (species + shift) % 3)
    for name, model in models.items():
        (folder / name).mkdir(parents=True)
        (folder / name / "model.pkl").write_bytes(pickle.dumps(model))
    names = {int(model.predict(flowers)[disputed]): name for name, model in models.items()}
    return Models(folder, flowers[disputed].tolist(), names)
