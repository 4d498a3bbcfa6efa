defaults: {runs: 2}
jobs:
  terrain:
    prepare: cc -o terrain terrain.c
    command: [./terrain, heights.txt, "{out}/terrain.obj"]
    allow: [noise]
  parts:
    command: [python3, parts.py]
    preset: [hash-seed]
  resume:
    command: [python3, cool.py, "{stop}"]
    each: {stop: [0, 37]}
    baseline: false
  solids: {inputs: [meshes], ops: [none], require: [solid]}
  volumes: {inputs: [meshes], ops: [volume], device: [cpu]}
