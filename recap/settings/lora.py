"""Settings of the LoRA checks."""

from dataclasses import dataclass
from typing import Annotated

from msgspec import Meta

from recap.errors import UsageError
from recap.settings.base import about
from recap.settings.shared import SubjectSettings

Share = Annotated[float, Meta(gt=0, le=1)]
Count = Annotated[int, Meta(ge=0)]


@dataclass(frozen=True, kw_only=True)
class LoraSettings(SubjectSettings):
    critical_threshold: Annotated[
        Share, about("A term in this share of the captions is CRITICAL.", "SHARE")
    ] = 0.85
    warn_threshold: Annotated[
        Share, about("A term in this share of the captions is a WARNING.", "SHARE")
    ] = 0.60
    info_threshold: Annotated[
        Share, about("A term in a smaller share of the captions is not listed.", "SHARE")
    ] = 0.35
    ngram_max: Annotated[
        Annotated[int, Meta(ge=0, le=64)], about("Most words in a counted phrase.")
    ] = 3
    jaccard: Annotated[
        Annotated[float, Meta(ge=0)],
        about("Two captions that share this much of their words are near-duplicates.", "SHARE"),
    ] = 0.9
    no_stopwords: Annotated[bool, about("Flag function words and fragments too.")] = False
    list_files: Annotated[Count, about("Files to name for each finding; 0 names none.")] = 10
    max_rows: Annotated[Count, about("Rows of the term table; declared terms always show.")] = 60
    max_interpret: Annotated[Count, about("Flagged terms to explain.")] = 12

    def check_thresholds(self) -> None:
        if not self.info_threshold <= self.warn_threshold <= self.critical_threshold:
            raise UsageError(
                f"The thresholds must rise: --info-threshold is {self.info_threshold}, "
                f"--warn-threshold {self.warn_threshold} and --critical-threshold "
                f"{self.critical_threshold}."
            )
