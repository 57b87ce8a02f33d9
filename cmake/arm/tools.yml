# What `make test-arm` runs on this machine, beside the tools of environment.yml.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - gxx_linux-aarch64=14
  - qemu-execve-aarch64
  - libprotobuf=6.33.5  # For protoc, whose version must be that in libraries.yml.
