# Has the file BINARY look for its libraries in ../lib alone, as CMake's install step would.
file(RPATH_SET FILE ${BINARY} NEW_RPATH "$ORIGIN/../lib")
