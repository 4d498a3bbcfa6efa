# Both use the ordito that is installed.
- id: ordito-check
  name: ordito check
  description: Runs the jobs of ordito.yaml against their baselines.
  entry: ordito check
  language: system
  pass_filenames: false
  always_run: true
- id: ordito-meshes
  name: ordito audit
  description: Fails a staged mesh that is no solid. For other requirements, give another `entry`.
  entry: ordito audit --ops none --require solid
  language: system
  files: (?i)\.(obj|ply|stl|off|glb|gltf|3mf)$
