- id: ptxlint
  name: ptxlint
  description: Check CUDA source, PTX and GPU scripts. Builds ptxlint on first use.
  entry: ptxlint check --force-exclude --format concise
  language: rust
  files: (?i)\.(cu|cuh|ptx|py|ipynb|jl)$
  # One process sees a launch and its kernel together, and is parallel by itself.
  require_serial: true

- id: ptxlint-system
  name: ptxlint
  description: Check CUDA source, PTX and GPU scripts with the ptxlint on PATH.
  entry: ptxlint check --force-exclude --format concise
  language: system
  files: (?i)\.(cu|cuh|ptx|py|ipynb|jl)$
  require_serial: true
