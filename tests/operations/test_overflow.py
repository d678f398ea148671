import math

import numpy as np
import pytest
from pydantic import ValidationError

from linsep.errors import IllConditioned
from linsep.operations.overflow import convert_overflow_errors
from linsep.schemas.model import Hyperplane

HUGE = np.full((2, 2), 1e300)


@pytest.mark.parametrize(
    "compute",
    [
        lambda: Hyperplane(a=[math.inf], b=0),
        lambda: Hyperplane(a=(HUGE * HUGE - HUGE * HUGE)[0].tolist(), b=0),
        lambda: np.linalg.eigvals(HUGE * HUGE),
        lambda: float(10**400),
    ],
)
def test_overflow_raises_ill_conditioned(compute):
    with pytest.raises(IllConditioned), convert_overflow_errors():
        compute()


@pytest.mark.parametrize(
    "compute",
    [lambda: Hyperplane(a=[], b=0), lambda: Hyperplane(a=[math.nan], b=0), lambda: np.linalg.inv(np.ones((2, 3)))],
)
def test_other_failures_propagate(compute):
    with pytest.raises((ValidationError, np.linalg.LinAlgError)), convert_overflow_errors():
        compute()
