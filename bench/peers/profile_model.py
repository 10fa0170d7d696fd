"""The profile, for the peers that take a Pydantic model."""

from pydantic import BaseModel


class Profile(BaseModel):
    name: str
    age: int
    isActive: bool
    tags: list[str]
