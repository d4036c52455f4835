"""Strict building blocks for requests.

Pydantic's own unions report every branch that failed, under paths that name its classes. The
unions here choose one branch first, so an error's path is a true JSON pointer.
"""

from collections.abc import Callable
from functools import reduce
from operator import or_
from typing import Annotated, Any, Literal, NoReturn, get_args

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    TypeAdapter,
    ValidationError,
    WrapValidator,
    model_validator,
)
from pydantic_core import InitErrorDetails, PydanticCustomError

from dualgap.errors import listing, quoted, unknown

LARGEST_INDEX = 2**53


def refuse(detail: str, *path: str | int) -> NoReturn:
    """Fail a validator, blaming the value at `path` below the one being validated."""
    error = PydanticCustomError("invalid", "{detail}", {"detail": detail})
    raise ValidationError.from_exception_data(
        "request", [InitErrorDetails(type=error, loc=path, input=None)]
    )


def examples(*values: Any) -> ConfigDict:
    """A model's examples in the OpenAPI schema."""
    return ConfigDict(json_schema_extra={"examples": list(values)})


def _whole(value: object) -> object:
    return int(value) if isinstance(value, float) and value.is_integer() else value


def whole_number(lowest: int, highest: int) -> tuple[Any, ...]:
    """JSON has one kind of number, so 3.0 is an integer too."""
    return Field(strict=True, ge=lowest, le=highest), BeforeValidator(_whole)


def one_of(*options: str) -> BeforeValidator:
    """Adds the nearest name to a Literal's error."""

    def check(value: object) -> object:
        if isinstance(value, str) and value not in options:
            refuse(unknown("value", value, options))
        return value

    return BeforeValidator(check)


def either(branches: dict[type, Any], otherwise: Any) -> WrapValidator:
    """Choose a union's branch by the JSON type of the value."""
    adapters = {kind: TypeAdapter(branch) for kind, branch in branches.items()}
    fallback = TypeAdapter(otherwise)

    def validate(value: object, _: Callable[..., Any]) -> Any:
        kind = dict if isinstance(value, BaseModel) else type(value)
        return adapters.get(kind, fallback).validate_python(value)

    return WrapValidator(validate)


Number = Annotated[float, Field(strict=True, allow_inf_nan=False)]
Positive = Annotated[Number, Field(gt=0)]
NonNegative = Annotated[Number, Field(ge=0)]
Flag = Annotated[bool, Field(strict=True)]
Index = Annotated[int, Field(strict=True, ge=0, le=LARGEST_INDEX)]
Text = Annotated[str, Field(strict=True, max_length=1_000)]
Id = Annotated[str, Field(strict=True, pattern=r"^[A-Za-z0-9_-]{1,64}$")]
Numbers = Annotated[list[Number], Field(fail_fast=True)]
Names = Annotated[list[Text], Field(fail_fast=True)]
Feature = Annotated[Index | Text, either({str: Text}, Index)]
Features = Annotated[list[Feature], Field(fail_fast=True, min_length=1)]


class Spec(BaseModel):
    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True)

    @model_validator(mode="before")
    @classmethod
    def _known_fields(cls, value: object) -> object:
        if isinstance(value, cls):
            return value
        if not isinstance(value, dict):
            refuse("Input should be an object")
        known = cls.model_fields
        for name in value:
            if name not in known:
                refuse(cls._not_a_field(str(name)), str(name)[:100])
        return value

    @classmethod
    def _not_a_field(cls, name: str) -> str:
        for field, info in cls.model_fields.items():
            if name in _nested_fields(info.annotation) - {"type"}:
                return f"Unknown field {quoted(name)}. It belongs inside {quoted(field)}."
        return unknown("field", name, cls.model_fields)


def _nested_fields(annotation: Any) -> set[str]:
    if isinstance(annotation, type) and issubclass(annotation, Spec):
        return set(annotation.model_fields)
    return {name for part in get_args(annotation) for name in _nested_fields(part)}


def by_type(noun: str, union: Any) -> WrapValidator:
    """Choose among models by their `type`, for which a bare string is short."""
    models = {
        name: model
        for model in get_args(union)
        for name in get_args(model.model_fields["type"].annotation)
    }
    bare = tuple(
        name
        for name, model in models.items()
        if sum(field.is_required() for field in model.model_fields.values()) == 1
    )

    def validate(value: object, _: Callable[..., Any]) -> Any:
        if isinstance(value, union):
            return value
        fields, path = ({"type": value}, ()) if isinstance(value, str) else (value, ("type",))
        if not isinstance(fields, dict):
            refuse(f"A {noun} is a name, or an object with a type")
        name = fields.get("type")
        if not isinstance(name, str):
            refuse(f"The {noun} needs a type: one of {listing(list(models))}.", *path)
        if name not in models:
            refuse(unknown(noun, name, models), *path)
        return models[name].model_validate(fields)

    accepted = reduce(or_, get_args(union), Literal[bare])
    return WrapValidator(validate, json_schema_input_type=accepted)
