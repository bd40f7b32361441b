"""Settings that several commands share."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal, TypeVar

from msgspec import Meta

from recap.errors import UsageError
from recap.settings.base import about

ItemT = TypeVar("ItemT")


@dataclass(frozen=True, kw_only=True)
class InputSettings:
    captions: Annotated[
        str | None, about("A folder or index file of captions kept apart from the images.", "PATH")
    ] = None
    images_dir: Annotated[
        str | None, about("A folder of images kept apart from the captions.", "DIR")
    ] = None
    caption_field: Annotated[
        str | None,
        about("The column or shard field with the caption; json.KEY reads a JSON field.", "NAME"),
    ] = None
    image_field: Annotated[str | None, about("The shard field with the image.", "NAME")] = None
    key_field: Annotated[str | None, about("The column that names each row.", "NAME")] = None


@dataclass(frozen=True, kw_only=True)
class ClusterSettings:
    ray: Annotated[
        str | None, about("Spread the work over a Ray cluster: auto, or HOST:PORT.", "ADDRESS")
    ] = None
    workers: Annotated[
        Annotated[int, Meta(ge=1)] | None,
        about("Workers on Ray; by default one for each GPU, or else each node or --server."),
    ] = None

    def check_cluster(self) -> None:
        if self.workers and not self.ray:
            raise UsageError("--workers counts workers on Ray: give --ray too, or leave it out.")


@dataclass(frozen=True, kw_only=True)
class RankSettings(ClusterSettings):
    rank: Annotated[
        Annotated[int, Meta(ge=0)] | None, about("Which share of the input to do, from 0.", "I")
    ] = None
    world_size: Annotated[
        Annotated[int, Meta(ge=1)] | None, about("How many shares there are.")
    ] = None

    def check_cluster(self) -> None:
        super().check_cluster()
        if (self.rank is None) != (self.world_size is None):
            raise UsageError("--rank and --world-size go together.")
        if self.world_size and (self.rank or 0) >= self.world_size:
            raise UsageError(f"--rank counts from 0, so it must be below {self.world_size}.")

    def share(self, parts: list[ItemT]) -> list[ItemT]:
        """Give this rank's parts. Shares go by place among all, so ranks always agree."""
        return parts[self.rank or 0 :: self.world_size or 1]

    def share_report(self, output: str, done: int, unfinished: int) -> dict[str, Any]:
        """Give what a rank reports while other ranks' parts are unfinished."""
        return {
            "rank": self.rank,
            "world_size": self.world_size,
            "output": output,
            "shards": done,
            "unfinished_shards": unfinished,
            "unreadable_shards": {},
        }


@dataclass(frozen=True, kw_only=True)
class SubjectSettings:
    trigger: Annotated[tuple[str, ...], about("A LoRA's trigger.", "WORD")] = ()
    class_word: Annotated[
        tuple[str, ...], about("What the trigger is a kind of, such as 'woman'.", "WORD")
    ] = ()
    fuse: Annotated[tuple[str, ...], about("A term that the trigger is meant to own.", "TERM")] = ()


@dataclass(frozen=True, kw_only=True)
class ScoreSettings:
    scores_out: Annotated[
        str | None,
        about("Write each caption's scores to a .parquet, .jsonl, .csv or .tsv table.", "FILE"),
    ] = None


@dataclass(frozen=True, kw_only=True)
class MeasureSettings:
    pool: Annotated[
        tuple[str, ...],
        about("A prompt pool (.txt or a built one) in place of the built-in ones.", "FILE"),
    ] = ()
    encoder: Annotated[
        str | None,
        about("The text encoder you train with: clip, t5, ..., or TOKENIZER:LIMIT.", "NAME"),
    ] = None
    profile: Annotated[
        Literal["auto", "corpus", "lora"], about("Which targets count; auto goes by the input.")
    ] = "auto"
    seed: Annotated[int, about("Makes sampling repeatable.")] = 0
    verbose: Annotated[bool, about("Print every figure and finding, not only the summary.")] = False
