"""The packet delay budgets of the standard 5QIs (TS 23.501, table 5.7.4-1)."""

import numpy as np

_BUDGETS_MS = {
    1: 100,
    2: 150,
    3: 50,
    4: 300,
    5: 100,
    7: 100,
    65: 75,
    66: 100,
    67: 100,
    69: 60,
    70: 200,
    79: 50,
    80: 10,
    82: 10,
    83: 10,
    84: 30,
    85: 5,
    86: 5,
    87: 5,
    88: 10,
    89: 15,
    90: 20,
}
"""6, 8 and 9 are left out: they are default bearers, which carry anything, so hetric judges their flows itself."""

BUDGET_MS = np.array([_BUDGETS_MS.get(five_qi, np.nan) for five_qi in range(256)])
"""By 5QI. NaN for one that gives no deadline."""
