"""The kinds of number that several parts of a scenario take."""

from typing import Annotated

from pydantic import Field

Chance = Annotated[float, Field(ge=0, le=1)]
Decibels = Annotated[float, Field(ge=-200, le=200)]
Milliseconds = Annotated[float, Field(gt=0, le=1e9)]
FileName = Annotated[str, Field(min_length=1, max_length=4096)]
