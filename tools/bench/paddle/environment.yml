# Real Paddle, which writes JSON programs. Building and testing never need it.
name: graft-paddle-3
channels:
  - conda-forge
dependencies:
  - python=3.12
  - pip
  - pip:
      - paddlepaddle==3.3.1
      - numpy
      - setuptools
