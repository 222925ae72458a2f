# Everything that builds, tests and checks graft. `./dev` creates it in the user's cache folder.
name: graft
channels:
  - conda-forge
dependencies:
  # Build
  - bazel=7.7.1
  - gxx=15.3
  - sysroot_linux-64=2.28
  - python=3.12
  # Kernels
  - onednn=3.13.4=threadpool*
  - eigen=5.0.1
  - libhwy=1.4.0
  # Formats
  - flatbuffers=25.12.19
  - libprotobuf=6.33.5
  - onnx=1.21
  - nlohmann_json=3.12
  - xxhash=0.8.3
  - hdf5=2.2=nompi*
  # Pictures and the command line
  - cli11=2.7
  - libpng=1.6
  - zlib=1.3
  - libjpeg-turbo=3.2
  - indicators=2.3
  - graphviz=14.1
  # Training on several processes
  - mpich=5.0
  # Packages and Python
  - patchelf=0.19
  - nanobind=2.12
  - pip=26
  - cmake=4.4
  - pkg-config=0.29
  # Tests
  - gtest=1.17
  - gmock=1.17
  - pytest=9.1
  # Checks. Clang also builds for the sanitizers and the fuzzers, and reads the public API.
  - clang-tools=22.1
  - clang=22.1
  - compiler-rt=22.1
  - lld=22.1
  - llvm-tools=22.1
  - python-clang=22.1
  - buildifier=8.5
  - ruff=0.16
  - mypy=1.20
