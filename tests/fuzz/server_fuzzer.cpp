// The example server's requests, sent through a socket to a server in this process. None may get a status of 500.
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/read.hpp>
#include <boost/asio/write.hpp>
#include <sprat/builder.hpp>
#include <thread>

#include "examples/server/service.hpp"
#include "tests/support/folder.hpp"

namespace {

namespace asio = boost::asio;
using asio::ip::tcp;
using namespace std::chrono_literals;

// "add" takes batches. Each of the others is named after a datatype, and gives its input back, transposed.
std::vector<server::ModelSettings> save_models(const sprat::test::Folder& folder) {
  std::vector<server::ModelSettings> models;
  const auto add = [&](const std::string& name, const sprat::Builder& graph) {
    graph.save(models.emplace_back(name, "1", folder.path() / name, name == "add").file);
  };
  sprat::Builder sum;
  sum.output("y", sum.input("x", sprat::Element::f32, {"n", 2}) + sum.input("z", sprat::Element::f32, {"n", 1}));
  add("add", sum);
  using enum sprat::Element;
  for (const sprat::Element element : {boolean, u8, u16, u32, u64, i8, i16, i32, i64, f16, bf16, f32, f64, string}) {
    sprat::Builder echo;
    echo.output("y", transpose(echo.input("x", element, {"n", "m"})));
    add(std::string(server::datatype_of(element)), echo);
  }
  return models;
}

// It serves until the process ends.
tcp::endpoint start_server(asio::io_context& io) {
  const tcp::endpoint address = tcp::acceptor(io, {asio::ip::address_v4::loopback(), 0}).local_endpoint();
  const sprat::test::Folder folder;
  const server::Settings settings{
      .models = save_models(folder),
      .options = {.threads = 1, .memory_limit = 16 * server::mebibyte},
      .http = {.port = address.port(), .max_request_bytes = 2048, .client_timeout = 3ms, .idle_timeout = 3ms},
      .queue = {.max_wait = 0ms}};
  static auto* const http = new server::HttpServer(settings.http);
  static auto* const service = new server::Service(settings);
  std::thread([] { http->run(*service); }).detach();
  return address;
}

// A mutation that changes the length of a body would otherwise seldom get past the header.
void fill_in(std::string& request, std::string_view placeholder, size_t length) {
  const size_t at = request.find(placeholder);
  if (at != std::string::npos) request.replace(at, placeholder.size(), std::to_string(length));
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static asio::io_context io;
  static const tcp::endpoint address = start_server(io);
  std::string request(data, data + size);
  const size_t header_end = request.find("\r\n\r\n");
  const std::string body = header_end == std::string::npos ? "" : request.substr(header_end + 4);
  fill_in(request, "$BODY", body.size());
  fill_in(request, "$JSON", body.rfind('}') + 1);

  tcp::socket socket(io);
  boost::system::error_code closed;
  socket.connect(address, closed);                   // NOLINT(bugprone-unused-return-value): it is `closed`.
  if (closed == asio::error::interrupted) return 0;  // By libFuzzer's timer.
  if (closed) throw boost::system::system_error(closed);
  socket.set_option(tcp::socket::linger(true, 0));  // Or closed connections would use up the ports.
  asio::write(socket, asio::buffer(request), closed);
  // The client leaves in mid-run.
  if (size % 8 == 0) socket.shutdown(tcp::socket::shutdown_send, closed);  // NOLINT(bugprone-unused-return-value)
  std::string response;
  asio::read(socket, asio::dynamic_buffer(response), closed);
  if (response.starts_with("HTTP/1.1 500")) throw std::logic_error(response);
  return 0;
}
