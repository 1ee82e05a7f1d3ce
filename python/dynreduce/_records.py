"""Plans for partial states without a header: one record for each output, in row-major order."""

from __future__ import annotations

import functools
from typing import Any

from . import _native
from ._engines import engine_on
from ._layout import Layout
from ._library import REMEMBERED_PLANS
from ._problem import problem_into, problem_of, result_types
from ._request import Request


@functools.lru_cache(REMEMBERED_PLANS)
def finished_types(request: Request, whole: Layout, outs: tuple[Layout, ...]) -> tuple[str, ...]:
    """One for each array of the result. It refuses what one call on the whole would."""
    (problem_into(request, whole, outs) if outs else problem_of(request, whole)).check()
    return tuple([out.type for out in outs] or result_types(request, whole))


@functools.lru_cache(REMEMBERED_PLANS)
def finishing_plan(request: Request, rows: Layout, types: tuple[str, ...]) -> _native.RecordPlan:
    """For as many outputs as `rows` has rows. The request's operands must have no axes."""
    problem = problem_of(request._replace(axes=(1,)), rows, types)
    return _native.RecordPlan(engine_on(*rows.place), problem, (), (), 0)


@functools.lru_cache(REMEMBERED_PLANS)
def reducing_plan(request: Request, layout: Layout, *shard: Any) -> _native.RecordPlan:
    """`shard` has the whole's lengths, the offsets and the first index."""
    return _native.RecordPlan(engine_on(*layout.place), problem_of(request, layout), *shard)
