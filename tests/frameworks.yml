# The frameworks that the tests of verify and diff run. scripts/test creates it under build/frameworks.
name: cplab-frameworks
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11  # The last for which the older megatron-core has a wheel.
  - pytorch=2.10.0=cpu_*
  - numpy
  - safetensors
  - pip
  - pip:
      - megatron-core==0.16.1
      - deepspeed==0.19.9
      - transformers==5.27.1
      - accelerate==1.16.0
      - pytest
      - cloudpickle
