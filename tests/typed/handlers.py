"""A typed handler with most of what people write, and a way to put one in a project."""

from textwrap import dedent

from tests.infra.projects import write

SHIP = '''
from __future__ import annotations

import asyncio
from dataclasses import dataclass
from datetime import date, datetime, time
from decimal import Decimal
from enum import Enum
from typing import TYPE_CHECKING, Annotated, Literal, Optional
from uuid import UUID

import skillyard as sy
from pydantic import BaseModel, ConfigDict, Field, field_validator

if TYPE_CHECKING:
    from skillyard import SkillContext

print("imported")


class Speed(Enum):
    SLOW = "slow"
    FAST = "fast"


@dataclass
class Parcel:
    kilos: Annotated[float, Field(gt=0, le=30, description="Weighed with its box")]
    speed: Speed = Speed.FAST


class Card(BaseModel):
    kind: Literal["card"] = "card"
    instalments: int = 1


class Cash(BaseModel):
    kind: Literal["cash"] = "cash"
    change: bool = True


class Extras(BaseModel):
    signed: bool = False


class Order(BaseModel):
    model_config = ConfigDict(strict=True, populate_by_name=True)

    id: UUID
    sender: str = Field(alias="from", description="Who pays <b>for</b> it")
    parcels: list[Parcel]
    value: Decimal = Field(Decimal("9.90"), ge=0)
    day: Optional[date] = None
    after: time | None = None
    due: datetime | None = None
    pay: Annotated[Card | Cash, Field(discriminator="kind")] | None = None
    extras: Extras = Field(default_factory=Extras)

    @field_validator("sender")
    @classmethod
    def known(cls, sender):
        if sender == "nobody":
            raise ValueError("must be a customer")
        return sender


class Label(BaseModel):
    order: UUID = Field(serialization_alias="orderId")
    price: Decimal
    day: date | None


@sy.skill(risk="low", secrets=["Carrier_Token"], requires_secrets=[], version="2.0.0", timeout=9000)
async def ship(ctx: SkillContext, order: Order) -> Label | sy.SkillResult:
    """Ship an order."""
    await asyncio.sleep(0)
    if order.sender == "mallory":
        return sy.fail(f"{ctx.secret('carrier_token')} is not for you.")
    assert order.parcels[0].speed in Speed and not order.extras.signed
    return Label(order=order.id, price=order.value * 2, day=order.day)


def preview(order: Order):
    return order.parcels
'''
ORDER = {"id": "5f0c2f5e-8a55-4c1e-9d57-0d5c1f0a7b11", "from": "ada", "parcels": [{"kilos": 2}]}

_IMPORTS = "from typing import *\nfrom pydantic import *\nfrom skillyard import File, fail, ok, skill\n"


def typed(root, source, name="probe", **files):
    """Writes a handler whose own text starts on line 4, and gives its folder."""
    folder = root / "skills" / name
    write(folder, {"handler.py": _IMPORTS + dedent(source).lstrip("\n"), **files})
    return folder
