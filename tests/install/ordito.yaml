jobs:
  steady: {command: [echo, same], runs: 2, baseline: false}
  drifting: {command: [echo, "run-{run}"], runs: 2, baseline: false}
