- id: ptxlint
  name: ptxlint
  description: Check CUDA source and PTX. Builds ptxlint on first use.
  entry: ptxlint check --force-exclude --format concise
  language: rust
  files: (?i)\.(cu|cuh|ptx)$
  # One process sees a launch and its kernel together, and is parallel by itself.
  require_serial: true

- id: ptxlint-system
  name: ptxlint
  description: Check CUDA source and PTX with the ptxlint on PATH.
  entry: ptxlint check --force-exclude --format concise
  language: system
  files: (?i)\.(cu|cuh|ptx)$
  require_serial: true
