"""The public functions' keywords, for editors. Made by scripts/write_keywords.py."""

from collections.abc import Sequence
from os import PathLike
from typing import Literal, TypedDict

Name = str | PathLike[str]


class _Config(TypedDict, total=False):
    config: Name | None


class _RunOutput(_Config, total=False):
    out: Name | None
    limit: int | None
    overwrite: bool | None
    captions_only: bool | None
    retry_failed: bool | None
    error_budget: float | None
    shard_size: int | None
    budget: int | None
    format: Literal["term", "md", "json"] | None


class _Caption(_Config, total=False):
    model: Name | None
    policy: Name | None
    instruction: Name | None
    omit: Name | Sequence[Name] | None
    words: int | None
    hints: bool | None
    max_tokens: int | None
    temperature: float | None
    rounds: int | None


class _Subject(_Config, total=False):
    trigger: Name | Sequence[Name] | None
    class_word: Name | Sequence[Name] | None
    fuse: Name | Sequence[Name] | None


class _Measure(_Config, total=False):
    pool: Name | Sequence[Name] | None
    encoder: Name | None
    profile: Literal["auto", "corpus", "lora"] | None
    seed: int | None
    verbose: bool | None


class _Input(_Config, total=False):
    captions: Name | None
    images_dir: Name | None
    caption_field: Name | None
    image_field: Name | None
    key_field: Name | None


class _Engine(_Config, total=False):
    engine: Literal["auto", "vllm", "transformers"] | None
    server: Name | Sequence[Name] | None
    concurrency: int | None
    timeout: float | None
    max_side: int | None
    tensor_parallel: int | None
    vllm_command: Name | None
    vllm_arg: Name | Sequence[Name] | None


class _Judge(_Engine, total=False):
    judge: Name | Sequence[Name] | None
    no_judge: bool | None
    protocol: Literal["logits", "paper"] | None
    extractor: Name | None
    judge_fraction: float | None
    no_cache: bool | None


class _Cluster(_Config, total=False):
    ray: Name | None
    workers: int | None


class _Rank(_Cluster, total=False):
    rank: int | None
    world_size: int | None


class RunKeywords(_Rank, _Judge, _Input, _Measure, _Subject, _Caption, _RunOutput, total=False):
    pass


class _AuditOwn(_Config, total=False):
    dir: Name | None
    recursive: bool | None
    compare: bool | None
    budget: Name | int | Sequence[int] | None
    gate: bool | None
    format: Literal["term", "md", "json", "html"] | None
    out: Name | None
    stats_out: Name | None
    match: bool | None
    no_color: bool | None


class _Score(_Config, total=False):
    scores_out: Name | None


class _Lora(_Subject, total=False):
    critical_threshold: float | None
    warn_threshold: float | None
    info_threshold: float | None
    ngram_max: int | None
    jaccard: float | None
    no_stopwords: bool | None
    list_files: int | None
    max_rows: int | None
    max_interpret: int | None


class _ClaimAudit(_Judge, total=False):
    claims: bool | None
    claims_out: Name | None
    captioner: Name | None


class AuditKeywords(_Cluster, _ClaimAudit, _Lora, _Measure, _Input, _Score, _AuditOwn, total=False):
    pass


class _RepairChoices(_Config, total=False):
    out: Name | None
    dry_run: bool | None
    plan: Name | None
    apply: Name | None
    text_only: bool | None
    drop: Name | Sequence[Name] | None
    replace: Name | Sequence[Name] | None
    accept: bool | None
    recaption: bool | None
    redo: bool | None
    recursive: bool | None
    budget: int | None
    format: Literal["term", "md", "json"] | None


class RepairKeywords(
    _Rank,
    _Score,
    _Judge,
    _Input,
    _Measure,
    _Caption,
    _Lora,
    _RepairChoices,
    total=False,
):
    pass


class ReviewKeywords(RepairKeywords, total=False):
    plan: Name | None
    port: int | None
    no_browser: bool | None


class _FilterChoices(_Config, total=False):
    out: Name | None
    match: bool | None
    where: Name | None
    claims: bool | None
    recursive: bool | None
    budget: int | None
    format: Literal["term", "md", "json"] | None


class FilterKeywords(
    _Rank,
    _Judge,
    _Input,
    _Measure,
    _Subject,
    _Score,
    _FilterChoices,
    total=False,
):
    pass
