"""Files from the Hugging Face hub."""

from pathlib import Path

from recap.errors import UsageError


def hub_file(repository: str, name: str) -> Path:
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(repository, name))
    except (OSError, ValueError) as error:
        raise UsageError(
            f"{repository} is not a folder here and could not be fetched from Hugging Face "
            f"({type(error).__name__}): check the name, the network, and `hf auth login` "
            "if the model is gated."
        ) from None
