// The server's messages to whoever runs it.
#pragma once

#include <cstdio>
#include <string>
#include <string_view>

namespace server {

// One line on standard error. Names in a model can hold anything, so each byte that is not plain ASCII becomes \xNN.
inline void report(std::string_view message) {
  constexpr std::string_view digits = "0123456789abcdef";
  std::string line = "sprat-server: ";
  for (const unsigned char byte : message) {
    if (byte >= ' ' && byte <= '~') {
      line += static_cast<char>(byte);
    } else {
      line += {'\\', 'x', digits[byte / 16], digits[byte % 16]};
    }
  }
  std::fprintf(stderr, "%s\n", line.c_str());
}

}  // namespace server
