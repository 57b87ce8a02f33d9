# Everything that builds, tests and lints sprat. `make` creates it.
name: sprat
channels:
  - conda-forge
  - nodefaults
dependencies:
  # Toolchain
  - gxx_linux-64=14
  - sysroot_linux-64=2.28
  - cmake
  - ninja
  - ccache
  - patchelf>=0.18
  # Libraries
  - onednn>=3.12=threadpool*
  - libhwy
  - libprotobuf-static
  - spdlog>=1.17
  - cli11
  - indicators
  - nlohmann_json
  - libjpeg-turbo
  - libpng
  - re2
  - zlib
  - flatbuffers
  - xxhash
  - catch2=3
  - libboost-devel  # Reflection over attributes, the simulated GPU's fibers, and the server's HTTP and JSON.
  - nanobind=2.12
  # Linters
  - clang-format=22
  - clang-tools=22
  - clang-22  # For the compiler headers that clang-tidy reads.
  - ruff
  - mypy
  # The command's tests, and the demo
  - python=3.12
  - numpy
  - pillow
  - pytest
  - fish  # These two shells try the completion scripts.
  - zsh
  - pip
  - pip:
      - onnx==1.24.*
      - huggingface_hub
      - safetensors
      - scikit-image
      # The server's tests. Later versions hold ml_dtypes back.
      - tritonclient[http]==2.69.*
      - lief>=1  # With patchelf, it makes private copies of libraries.
      # Only for its C++ headers. Later versions bring 250 MB of Python packages with them.
      - nvidia-cudnn-frontend==1.28.0
