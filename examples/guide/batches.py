"""batches.py SIZE: the mean of some values, as the mean of the means of their batches."""

import sys
from statistics import mean

values, size = range(100), int(sys.argv[1])
print(mean(float(mean(values[i : i + size])) for i in range(0, len(values), size)))
