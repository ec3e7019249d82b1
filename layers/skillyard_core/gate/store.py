"""What the gate remembers of callers, in the catalog table: the counters of limits, and when results were given.

A run's writes to both are part of the transaction that records it, so they cost no request, and no crash parts them.

A budget that many callers share is split over several counters, since one item takes only so many writes a second.
Each may fill to its share of `max`, and a call that fits in none takes a part from several.
"""

import random
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from datetime import datetime, timedelta

from skillyard_core.aws.names import TTL_ATTRIBUTE
from skillyard_core.aws.tables import Address, Expression, Tables, Write, update
from skillyard_core.gate.model import Spend
from skillyard_core.gate.rules import COUNTER_SHARDS, UNITS, Charge, Limit
from skillyard_core.ids import digest_of, fit_name
from skillyard_core.limits import MAX_AFTER_SECONDS

_KEPT_AFTER_ITS_PERIOD = timedelta(days=1)
_REMEMBERED = 8_192


class Counters:
    def __init__(self, tables: Tables) -> None:
        self._tables = tables
        self._used: dict[Address, int] = {}  # as this process last knew. Only a write's condition is trusted

    def plan(self, charges: Sequence[Charge], *, afresh: bool) -> dict[Charge, list[Spend] | None]:
        """Says from which counters to take each charge, or None for one that does not fit.

        Unless `afresh`, it goes by memory, and reads only to confirm that something does not fit.
        """
        if len(self._used) > _REMEMBERED:
            self._used.clear()
        if afresh:
            addresses = [address for charge in charges for address in self._addresses(charge)]
            items = self._tables.get_many(addresses)
            self._used |= {address: items.get(address, {}).get("used", 0) for address in addresses}
        planned = {charge: self._split(charge) for charge in charges}
        return planned if afresh or None not in planned.values() else self.plan(charges, afresh=True)

    def expect(self, spends: Sequence[Spend]) -> None:
        """Notes spends that are about to be written."""
        for spend in spends:
            address = Address(self._tables.catalog, spend.partition, spend.counter)
            self._used[address] = self._used.get(address, 0) + spend.units

    def used(self, limit: Limit, start: datetime) -> dict[str, float]:
        """What each holder has used of a limit, in the period that began at `start`."""
        units: Counter[str] = Counter()
        for shard in COUNTER_SHARDS:
            for item in self._tables.query(self._tables.catalog, _partition(limit, start, shard)):
                units[item["sk"]] += item["used"]
        return {holder: used / UNITS for holder, used in units.most_common() if used}

    def _addresses(self, charge: Charge) -> list[Address]:
        count = len(COUNTER_SHARDS)
        shards = COUNTER_SHARDS if charge.limit.is_shared else [int(digest_of(charge.holder)[:4], 16) % count]
        counter = fit_name(charge.holder, 250)
        return [Address(self._tables.catalog, _partition(charge.limit, charge.start, n), counter) for n in shards]

    def _split(self, charge: Charge) -> list[Spend] | None:
        addresses = self._addresses(charge)
        used = [self._used.get(address, 0) for address in addresses]
        most = round(charge.limit.max * UNITS)
        if sum(used) + charge.units > most:
            return None
        counters = list(zip(addresses, used, shares(most, used), strict=True))
        random.shuffle(counters)
        counters.sort(key=lambda counter: counter[2] - counter[1] < charge.units)  # first those that hold it whole
        spends, left, expires_at = [], charge.units, int((charge.end + _KEPT_AFTER_ITS_PERIOD).timestamp())
        for address, taken, share in counters:
            if units := min(left, share - taken):
                left -= units
                spends.append(
                    Spend(partition=address.pk, counter=address.sk, units=units, capacity=share, expires_at=expires_at)
                )
        return spends


def shares(most: int, used: Sequence[int]) -> list[int]:
    """Deals `most` out evenly, where `used` adds up to no more than that.

    After `max` was lowered, a counter may be past its even share. It keeps what it has, and the others get less. Since
    nobody fills a counter past its share, every writer arrives at the same shares.
    """
    fixed: dict[int, int] = {}
    while True:
        others = [index for index in range(len(used)) if index not in fixed]
        each, extra = divmod(most - sum(fixed.values()), len(others))
        dealt = {index: each + (place < extra) for place, index in enumerate(others)}
        if not (past := {index: used[index] for index in others if used[index] > dealt[index]}):
            return [(fixed | dealt)[index] for index in range(len(used))]
        fixed |= past


def spending(tables: Tables, spend: Spend) -> Write:
    change = Expression(
        f"SET #{TTL_ATTRIBUTE} = :ttl ADD #used :units", {":ttl": spend.expires_at, ":units": spend.units}
    )
    room = Expression("attribute_not_exists(#used) OR #used <= :most", {":most": spend.capacity - spend.units})
    return update(Address(tables.catalog, spend.partition, spend.counter), change, room)


def giving_back(tables: Tables, spend: Spend) -> Write:
    """The write that undoes a spend. It must go with its run's own, whose condition lets it count only once."""
    change = Expression("ADD #used :units", {":units": -spend.units})
    return update(Address(tables.catalog, spend.partition, spend.counter), change)


def marking(tables: Tables, history: str, marks: Collection[str], now: datetime) -> list[Write]:
    """The write that notes, under each mark, that a caller has been given a result."""
    values = {":now": int(now.timestamp() * 1_000), ":ttl": int(now.timestamp()) + MAX_AFTER_SECONDS}
    change = f"SET #{TTL_ATTRIBUTE} = :ttl" + "".join(f", #{mark} = :now" for mark in marks)
    return [update(_history_address(tables, history), Expression(change, values))] if marks else []


def last_results(tables: Tables, history: str) -> Mapping[str, float]:
    item = tables.get(_history_address(tables, history)) or {}
    return {mark: at / 1_000 for mark, at in item.items() if mark not in ("pk", "sk", TTL_ATTRIBUTE)}


def _history_address(tables: Tables, history: str) -> Address:
    return Address(tables.catalog, f"GIVEN#{digest_of(history)}", "GIVEN")


def _partition(limit: Limit, start: datetime, shard: int) -> str:
    """It leaves out `max`, so that changing that resets nothing."""
    counted = digest_of([limit.name, limit.per, limit.by, limit.sum is None])[:16]
    return f"LIMIT#{counted}#{int(start.timestamp())}#{shard}"
