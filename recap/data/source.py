"""What every source of captions offers: spans, batches, samples, and a copy with new captions."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager

from recap.data.batches import Batch
from recap.data.files import Location, as_text
from recap.data.folders import Folder
from recap.data.spans import Span
from recap.sample import Sample
from recap.settings.shared import InputSettings

# For a span, by sample key: a new caption, or None to leave the sample out.
Edits = Callable[[Span], Mapping[str, str | None]]


class Source(ABC):
    """One shard, table, folder or object in memory. It holds no open file, so it can be pickled.

    `field` and `keyed` are known once it has been read.
    """

    format: str
    folder: Folder | None = None
    field: str | None = None  # where the captions are
    keyed = True  # whether its keys are more than row numbers

    def __init__(self, path: Location | None, settings: InputSettings) -> None:
        self.path = path
        self.settings = settings
        self.name = "memory" if path is None else as_text(path.as_posix())
        self.key_prefix = ""

    @property
    def has_images(self) -> bool:
        """Whether its samples may have images, as far as can be told without reading them."""
        return True

    def set_apart(self, prefix: str) -> None:
        """Keep keys that only this source makes unique from clashing with another source's."""
        self.key_prefix = prefix

    def spans(self, size: int) -> list[Span]:
        """Cut the source into pieces of about `size` bytes, the same each time."""
        return [Span()]

    @abstractmethod
    def batches(self, span: Span | None = None) -> Iterator[Batch]:
        """Read the captions in order, a batch at a time."""

    @abstractmethod
    def open(
        self, span: Span | None = None, *, to_caption: bool = False
    ) -> AbstractContextManager[list[Sample]]:
        """Read the samples. Their images can be read until the context ends.

        The source must have a caption field or, with `to_caption`, an image field.
        """

    @abstractmethod
    def write_copy(self, target: Location, spans: Sequence[Span], edits: Edits) -> None:
        """Write a copy in the same format, whole or not at all. `spans` must be all of them."""
