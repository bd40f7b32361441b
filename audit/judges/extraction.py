"""Opens the extractor that `--extractor` asks for."""

from recap.audit.claims.extractors import Extractor, ModelExtractor, ParserExtractor
from recap.audit.judges.panel import model_and_url
from recap.engines.fleet import Fleet
from recap.settings.judge import JudgeSettings


async def open_extractor(settings: JudgeSettings, fleet: Fleet) -> Extractor:
    if settings.extractor == "parser":
        return ParserExtractor()
    return ModelExtractor(await fleet.engine(*model_and_url(settings.extractor, "--extractor")))
