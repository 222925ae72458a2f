# The peers of `./dev bench`, and what exports its models. Building and testing never need it.
name: graft-bench
channels:
  - conda-forge
dependencies:
  - python=3.12
  - pytorch=2.10=cpu*
  - torchvision=0.25=cpu*
  - onnx=1.21
  - pip
  - pip:
      - onnxruntime==1.32.*
      - timm==1.0.32
      - transformers==5.27.1
      - onnxscript==0.7.2
      - openvino==2026.5.1
      - ncnn==1.0.20261020
      - pnnx==20261020
      - mnn==3.6.1
      - paddlepaddle==3.3.1
      - matplotlib==3.11.2
      - scikit-image==0.26.0
