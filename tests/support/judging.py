"""Short ways to make claims and to put them to a judge."""

from recap.audit.claims.claim import Claim
from recap.audit.judges.extraction import open_extractor
from recap.audit.judges.judge import open_judges
from recap.audit.judges.panel import JudgeSpec, choose_panel
from recap.audit.judges.runner import JudgeRunner
from recap.blocking import run_blocking
from recap.engines.fleet import Fleet
from recap.progress import Progress
from recap.settings.judge import JudgeSettings
from support.scripted_server import MODEL

QWEN = JudgeSpec("Qwen/Qwen3.5-9B", "qwen", steers=True)
GEMMA = JudgeSpec("google/gemma-4-E4B-it", "gemma")


def thing(target, type="object", **fields):
    noun = target.split()[-1]
    return Claim(type, target, target, (0, 1), f"a {target}", noun=noun, **fields)


def with_judges(action, **options):
    """The result of `await action(judges)`."""
    return with_runner(lambda runner: action(runner.judges), **options)


def with_runner(action, model=None, **options):
    """The result of `await action(runner)`."""

    async def run():
        settings = JudgeSettings(**options)
        async with Fleet(settings) as fleet:
            judges = await open_judges(await choose_panel(settings, fleet, model), fleet, settings)
            extractor = await open_extractor(settings, fleet)
            return await action(JudgeRunner(judges, Progress(), extractor))

    return run_blocking(run())


def check(image, claims, **options):
    return with_judges(lambda judges: judges[0].check(image, claims), **options)


def two_families(server):
    """Options that make one scripted server two judges, whose shared firm "no" may be acted on."""
    server.models = [MODEL, GEMMA.model]
    return {"server": (server.url,), "model": MODEL, "judge": tuple(server.models)}


def answers(verdicts):
    return [verdict.answer for verdict in verdicts]
