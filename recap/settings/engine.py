"""Where models run."""

from dataclasses import dataclass
from typing import Annotated, Literal

from msgspec import Meta

from recap.settings.base import about

Positive = Annotated[int, Meta(ge=1)]


@dataclass(frozen=True, kw_only=True)
class EngineSettings:
    engine: Annotated[
        Literal["auto", "vllm", "transformers"],
        about("What runs the models; auto is vLLM if it is installed and there is a GPU."),
    ] = "auto"
    server: Annotated[
        tuple[str, ...],
        about("A running OpenAI-compatible server. Its key is read from RECAP_API_KEY.", "URL"),
    ] = ()
    concurrency: Annotated[
        Positive | None, about("Requests in flight at once; the default suits the engine.")
    ] = None
    timeout: Annotated[
        Annotated[float, Meta(gt=0)], about("Seconds that a server may stay silent.")
    ] = 300.0
    max_side: Annotated[
        Annotated[int, Meta(ge=64)] | None,
        about("Longest side, in pixels, of the image that a model sees.", "PIXELS"),
    ] = None
    tensor_parallel: Annotated[
        Positive | None, about("GPUs for each copy of a model; by default the fewest that hold it.")
    ] = None
    vllm_command: Annotated[
        str, about("The vllm program, which may live in its own environment.", "PATH")
    ] = "vllm"
    vllm_arg: Annotated[tuple[str, ...], about("One more argument for `vllm serve`.", "ARG")] = ()
