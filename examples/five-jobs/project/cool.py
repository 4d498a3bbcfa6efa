"""cool.py STOP: 100 steps of cooling, with a checkpoint that is saved and loaded at that step."""

import json
import sys

heat = 90.0
for step in range(100):
    if step == int(sys.argv[1]):
        heat = json.loads(json.dumps({"heat": heat}))["heat"]
    heat -= 0.03 * (heat - 20)
print(heat)
