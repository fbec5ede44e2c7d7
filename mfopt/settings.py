"""The base of every block in a case file."""

from pydantic import BaseModel, ConfigDict, ValidationInfo, field_validator


class Settings(BaseModel):
    """Frozen settings that refuse unknown keys, NaN and infinity."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True)

    @field_validator("*", mode="before")
    @classmethod
    def _refuse_truth_as_number(cls, value: object, info: ValidationInfo) -> object:
        numeric = (int, float, int | None, float | None)
        if isinstance(value, bool) and cls.model_fields[str(info.field_name)].annotation in numeric:
            raise ValueError(f"should be a number, not {str(value).lower()}")
        return value


def lowered(value: object) -> object:
    """A keyword in whatever letter case it was typed."""
    return value.lower() if isinstance(value, str) else value
