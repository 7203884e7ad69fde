"""Where a search's checkpoints are."""

DIRECTORY = "checkpoints"
START = "start.safetensors"  # the weights of the model in `start_from`


def checkpoint_name(trial: int, examples: int) -> str:
    return f"{DIRECTORY}/{trial:05}-{examples:010}.safetensors"
