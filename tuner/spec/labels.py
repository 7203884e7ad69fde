"""Settings and their values as a person reads them."""

from qa.config.settings import Settings


def short(name: str) -> str:
    return {"model.name": "model", "optimizer.name": "optimizer"}.get(name) or name.rpartition(".")[2]


def value(setting: object) -> str:
    if setting is None:
        return "null"
    if isinstance(setting, bool):
        return "on" if setting else "off"
    return f"{setting:.4g}" if isinstance(setting, float) else str(setting)


def assignments(settings: Settings, separator: str = " ") -> str:
    return separator.join(f"{short(name)}={value(each)}" for name, each in settings.items())


def listed(names: list[str], most: int | None = None) -> str:
    if most and len(names) > most + 1:
        names = [*names[:most], f"{len(names) - most:,} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def count(number: int, noun: str) -> str:
    return f"1 {noun}" if number == 1 else f"{number:,} {noun}s"
