# Cross-compiles for 64-bit Arm, and runs tests under QEMU. `make test-arm` fills the folders that it names.

set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)

set(tools $ENV{SPRAT_ARM}/tools/bin)
set(libraries $ENV{SPRAT_ARM}/libraries)
set(host $ENV{CMAKE_PREFIX_PATH})

set(CMAKE_C_COMPILER ${tools}/aarch64-conda-linux-gnu-gcc)
set(CMAKE_CXX_COMPILER ${tools}/aarch64-conda-linux-gnu-g++)
set(SPRAT_PROTOC ${tools}/protoc)

set(CMAKE_SYSROOT ${libraries}/aarch64-conda-linux-gnu/sysroot)
set(CMAKE_PREFIX_PATH ${libraries} $ENV{SPRAT_ARM}/catch2/usr)
# The host's headers come last, so that they serve only for libraries that have nothing else.
set(CMAKE_CXX_FLAGS_INIT "-idirafter ${host}/include")

# The plainest Armv8 core, so that any later instruction fails.
set(CMAKE_CROSSCOMPILING_EMULATOR ${tools}/qemu-execve-aarch64 -cpu cortex-a53 -L ${CMAKE_SYSROOT})
