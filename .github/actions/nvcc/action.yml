name: nvcc
description: Installs the CUDA compiler, so that the GPU code is built and tested as far as that needs no GPU.
runs:
  using: composite
  steps:
    - uses: mamba-org/setup-micromamba@v2
      with:
        micromamba-binary-path: /usr/local/bin/micromamba
    - shell: bash
      run: |
        micromamba create -y -p /opt/cuda -c conda-forge cuda-version=13.0 cuda-nvcc-impl cuda-cudart-dev cuda-cupti-dev
        echo /opt/cuda/bin >>"$GITHUB_PATH"
        echo CUDACXX=/opt/cuda/bin/nvcc >>"$GITHUB_ENV"
