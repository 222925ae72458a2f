# Real Paddle, which writes legacy programs. Building and testing never need it.
name: graft-paddle-2
channels:
  - conda-forge
dependencies:
  - python=3.12
  - pip
  - pip:
      - paddlepaddle==2.6.2
      - numpy<2
      - setuptools
