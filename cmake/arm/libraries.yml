# What `make test-arm` links with, built for linux-aarch64. Libraries that are only headers come from environment.yml.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - sysroot_linux-aarch64=2.39  # Debian's build of Catch2 needs this glibc.
  - libhwy
  - libprotobuf=6.33.5
  - spdlog>=1.17
  - libjpeg-turbo
  - libpng
  - re2
  - zlib
