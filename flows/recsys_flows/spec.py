"""What to run. A TOML file, the flags, the flow's parameter and the cache keys all come from it."""

import json
import re
import tomllib
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    ValidationError,
    field_serializer,
    field_validator,
    model_validator,
)

from recsys.data.spec import DataSpec, SplitSpec, is_path
from recsys.errors import RecsysError, unknown
from recsys.evaluation.names import ERRORS, RANKING, at, cutoff
from recsys.redaction import redact

PRESETS = Path(__file__).with_name("presets")


class ModelSpec(BaseModel):
    """An algorithm's name and, as further keys, its parameters. A list of values is a sweep."""

    model_config = ConfigDict(frozen=True, extra="allow")

    name: str

    @model_validator(mode="before")
    @classmethod
    def _from_text(cls, given: Any) -> Any:
        """As on the command line: als:factors=[8,16],reg=0.1"""
        if not isinstance(given, str):
            return given
        name, *settings = re.split(r":(?![\\/])", given, maxsplit=1)
        params = {}
        for setting in re.split(r",(?![^\[]*\])", settings[0]) if settings else []:
            key, equals, value = setting.partition("=")
            if not equals:
                raise ValueError(f"write {given!r} as NAME:key=value,key=[first,second]")
            params[key.strip()] = _value(value.strip())
        return params | {"name": name.strip()}

    @property
    def params(self) -> dict[str, Any]:
        return dict(self.model_extra or {})

    def seen_from(self, folder: Path) -> Self:
        """With the path of its file, if it has one, taken as relative to `folder`."""
        is_file = self.name.endswith(".py")
        return self.model_copy(update={"name": str(folder / self.name)}) if is_file else self


class ExperimentSpec(BaseModel):
    # An error must not repeat its input, which may be a URL with a password.
    model_config = ConfigDict(frozen=True, extra="forbid", hide_input_in_errors=True)

    format: Literal[1] = 1
    name: str = Field(
        "", description="Names the experiment and its champion. By default, the data's name."
    )
    data: DataSpec = DataSpec()
    split: SplitSpec = SplitSpec()
    models: list[ModelSpec] = Field(
        [],
        description="A model to compare, as NAME or NAME:key=value,key=[several,values]. "
        "Repeat it for each; `recsys models` lists them.",
    )
    objective: str = Field(
        at("ndcg", 10),
        description="The metric that picks the winner, such as recall_at_20 or rmse.",
    )
    tune: int = Field(0, ge=0, description="Search each model's parameters for this many trials.")
    analyses: list[str] = Field([], description="A further analysis to log. Repeat it for each.")
    seed: int = Field(0, ge=0, lt=2**32, description="Decides the split and each model's start.")
    threads: int | None = Field(None, ge=1, description="By default, one for each core.")
    cluster: str | None = Field(
        None,
        description="Run on Dask: a scheduler's address, or local:N for N local workers.",
    )

    @field_validator("name")
    @classmethod
    def _plain_name(cls, name: str) -> str:
        if name and not re.fullmatch(r"\w[\w .-]{0,199}", name):
            raise ValueError("use up to 200 letters, digits, spaces, dots and dashes")
        return name

    @field_validator("format", mode="before")
    @classmethod
    def _known_format(cls, number: Any) -> Any:
        if number != 1:
            raise ValueError("this version reads format 1. Upgrade recsys")
        return number

    @field_validator("cluster")
    @classmethod
    def _dask_address(cls, address: str | None) -> str | None:
        if address and not re.fullmatch(r"local:[1-9]\d{0,2}|(?!local:)[^\s@]+:\d+", address):
            raise ValueError("give a scheduler's address, as in tcp://host:8786, or local:N")
        return address

    @field_validator("objective")
    @classmethod
    def _known_metric(cls, given: str) -> str:
        name = given.lower().replace("@", "_at_").replace("-", "_")
        name = at(name, 10) if name in RANKING else name
        choices = [*(at(metric, cutoff(name) or 10) for metric in RANKING), *ERRORS]
        if name not in choices:
            raise unknown("metric", given, choices)
        return name

    @model_validator(mode="after")
    def _named(self) -> Self:
        vars(self)["name"] = self.name or self.data.name[:200]
        return self

    @field_serializer("data", when_used="json")
    def _without_secrets(self, data: DataSpec) -> DataSpec:
        """JSON is what reaches Prefect, MLflow and reports."""
        return data.model_copy(update={key: redact(url) for key, url in data.locations.items()})

    @property
    def k(self) -> int:
        """The length of the lists that are scored."""
        return cutoff(self.objective) or 10

    @property
    def ranking_metric(self) -> str:
        """What picks the best ranker."""
        return at("ndcg", self.k) if self.objective in ERRORS else self.objective

    @property
    def rating_metric(self) -> str:
        """What picks the best rating predictor."""
        return self.objective if self.objective in ERRORS else "rmse"

    def absolute(self) -> Self:
        """The same spec, valid from any working folder."""
        return self._with_models_in(Path.cwd()).model_copy(update={"data": self.data.absolute()})

    def check(self) -> None:
        """Raise for the mistakes that show before anything is read or started."""
        self.data.check()
        if self.models:
            from recsys_flows.entrants import named_entrants

            named_entrants(self.models)
        if self.analyses:
            from recsys_flows.analyses import find

            for name in self.analyses:
                find(name)

    def to_toml(self) -> str:
        """Only what differs from the defaults."""
        import tomli_w

        changed = self.model_dump(mode="json", exclude_defaults=True, exclude_none=True)
        return tomli_w.dumps(
            {"format": self.format} | {k: v for k, v in changed.items() if v != {}}
        )

    @classmethod
    def of(cls, base: str | Path | None = None, /, **changes: Any) -> Self:
        """A preset or a TOML file, if one is given, with `changes`: data={"source": "a.csv"}."""
        fields = _read(base) if base else {}
        for key, change in changes.items():
            fields[key] = fields.get(key, {}) | change if isinstance(change, dict) else change
        try:
            spec = cls(**fields)
        except ValidationError as error:
            raise _in_one_line(error, f" in {base}" if base else "") from None
        if base and "models" not in changes:
            return spec._with_models_in(Path(base).parent)
        return spec

    def _with_models_in(self, folder: Path) -> Self:
        return self.model_copy(update={"models": [each.seen_from(folder) for each in self.models]})


def presets() -> list[str]:
    return sorted(path.stem for path in PRESETS.glob("*.toml"))


def _read(base: str | Path) -> dict[str, Any]:
    path = PRESETS / f"{base}.toml" if base in presets() else Path(base)
    if path.suffix.lower() != ".toml":
        if path.exists() or "://" in str(base) or not is_path(str(base)):
            raise RecsysError(f"To run on this data, write: --data {redact(str(base))}")
        raise unknown("preset", str(base), presets())
    try:
        fields = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise RecsysError(f"Cannot read the spec {base}: {error}") from None
    for table, key in (("data", "source"), ("split", "kind")):
        if not isinstance(fields.setdefault(table, {}), dict):
            fields[table] = {key: fields[table]}
    # A path in a file is relative to that file.
    for key in ("source", "test", "items", "users"):
        if isinstance(location := fields["data"].get(key), str) and is_path(location):
            fields["data"][key] = str(path.parent / Path(location).expanduser())
    return {"name": re.sub(r"[^\w .-]+", "-", path.stem).strip(" .-")} | fields


def _value(text: str) -> Any:
    if text.startswith("[") and text.endswith("]"):
        return [_value(part.strip()) for part in text[1:-1].split(",")]
    with suppress(ValueError):
        # TOML, in which a run logs its spec, has no null.
        return "auto" if text == "null" else json.loads(text)
    return text


def _in_one_line(error: ValidationError, where: str) -> RecsysError:
    problem = error.errors()[0]
    *tables, key = problem["loc"]
    if problem["type"] == "extra_forbidden":
        kinds: dict[Any, type[BaseModel]] = {"data": DataSpec, "split": SplitSpec}
        known: Iterable[str] = (kinds[tables[0]] if tables else ExperimentSpec).model_fields
        return unknown(f"setting{where}:", str(key), known)
    place = ".".join(part for part in problem["loc"] if isinstance(part, str))
    message = problem["msg"].removeprefix("Value error, ")
    return RecsysError(f"Bad {place}{where}: {message}{'' if message[-1] in '.?' else '.'}")
