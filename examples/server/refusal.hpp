// Why a request gets no result: an HTTP status and a message for the client.
#pragma once

#include <sstream>
#include <stdexcept>

namespace server {

enum class Status {
  ok = 200,
  bad_request = 400,
  not_found = 404,
  wrong_method = 405,
  too_large = 413,
  unsupported_encoding = 415,
  header_too_large = 431,
  client_left = 499,  // nginx's number.
  fault = 500,
  unavailable = 503,
  too_late = 504,
};

struct Refusal : std::runtime_error {
  // The message is the parts, printed one after another.
  template <class... Parts>
  explicit Refusal(Status status, const Parts&... parts)
      : std::runtime_error((std::ostringstream() << ... << parts).str()), status(status) {}

  // For `wrong_method`.
  Refusal allowing(const char* methods) && {
    allowed_methods = methods;
    return *this;
  }

  Status status;
  const char* allowed_methods = "";
};

// For rules that the client must follow.
template <class... Parts>
void require(bool holds, const Parts&... message) {
  if (!holds) throw Refusal(Status::bad_request, message...);
}

}  // namespace server
