inputs: [box.obj, ring.obj]
ops: all
runs: 2
device: [cpu, sim]
deterministic: both
fail_on: broken
sample:
  seed: 7
  samples: 500
