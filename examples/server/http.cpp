// HTTP on Boost.Beast. One thread runs a coroutine for each connection, so nothing here needs a lock.
#include "http.hpp"

#include <algorithm>
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/detached.hpp>
#include <boost/asio/redirect_error.hpp>
#include <boost/asio/signal_set.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/core/tcp_stream.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/string_body.hpp>
#include <boost/beast/http/write.hpp>
#include <boost/url/grammar/ci_string.hpp>
#include <boost/url/parse.hpp>
#include <iostream>

namespace server {

namespace asio = boost::asio;
namespace beast = boost::beast;
namespace http = beast::http;
using asio::awaitable;
using asio::ip::tcp;

struct HttpServer::State {
  HttpSettings settings;
  Phase phase = Phase::serving;
  size_t connections = 0;
  size_t owed_responses = 0;
  size_t held_bytes = 0;
  asio::io_context io{1};  // After the counts, because it destroys the coroutines that hold shares of them.
  tcp::acceptor acceptor{io};

  void stop_if_drained() {
    if (phase == Phase::draining && owed_responses == 0) io.stop();
  }
};

namespace {

using Parser = http::request_parser<http::string_body>;

constexpr size_t max_header_bytes = 16 << 10;
constexpr size_t buffer_bytes = 64 << 10;

// A part of a total, which is given back however its holder ends.
class Share {
 public:
  Share(size_t& total, size_t part) : total_(total) { resize(part); }
  Share(const Share&) = delete;
  ~Share() { resize(0); }

  void resize(size_t part) { total_ += part - std::exchange(part_, part); }

 private:
  size_t& total_;
  size_t part_ = 0;
};

HttpRequest to_request(Parser& parser) {
  auto& message = parser.get();
  const auto url = boost::urls::parse_uri_reference(message.target());
  require(url.has_value(), "the request's target is not a URL");
  HttpRequest request{.method = message.method_string(), .body = std::move(message.body())};
  for (std::string segment : url->segments()) request.path.push_back(std::move(segment));
  for (const auto& field : message) {
    std::string name = field.name_string();
    std::ranges::transform(name, name.begin(), boost::urls::grammar::to_lower);
    request.headers[name] = field.value();
  }
  return request;
}

// A timeout or a broken socket throws, and that closes the connection.
class Connection {
 public:
  Connection(tcp::socket socket, HttpServer::State& server, HttpHandler& handler)
      : stream_(std::move(socket)),
        server_(server),
        handler_(handler),
        counted_(server.connections, 1),
        surplus_(server.connections > server.settings.max_connections) {
    stream_.socket().set_option(tcp::no_delay(true));
    buffer_.reserve(buffer_bytes);  // Beast reads no more at once than there is room for.
  }

  awaitable<void> serve() {
    while (open_) {
      allow(server_.settings.idle_timeout);
      if (buffer_.size() == 0) buffer_.commit(co_await stream_.async_read_some(buffer_.prepare(buffer_bytes)));
      co_await exchange();
      server_.stop_if_drained();
    }
    // Closing with unread input would reset the connection, and the client could lose the response.
    stream_.socket().shutdown(tcp::socket::shutdown_send);
    allow(server_.settings.client_timeout);
    buffer_.clear();
    for (;;) co_await stream_.async_read_some(buffer_.prepare(buffer_bytes));
  }

 private:
  // For all reads and writes from now on together, so that a client gains nothing by trickling bytes.
  void allow(Clock::duration time) { stream_.expires_after(surplus_ ? std::min<Clock::duration>(time, 1s) : time); }

  awaitable<void> exchange() {
    const Phase phase = server_.phase;
    const Share owed(server_.owed_responses, phase == Phase::draining ? 0 : 1);
    Share held(server_.held_bytes, 0);
    Parser parser;
    HttpResponse response;
    try {
      co_await read(parser, held);
      HttpRequest request = to_request(parser);
      request.phase = phase;
      response = co_await answer(std::move(request));
      open_ = parser.keep_alive() && !surplus_ && server_.phase == Phase::serving;
    } catch (const Refusal& refusal) {
      response = handler_.refuse(refusal);
      open_ = false;
    }
    held.resize(response.body.size());
    co_await write(std::move(response), parser.get().method() == http::verb::head);
  }

  awaitable<void> read(Parser& parser, Share& held) {
    parser.header_limit(max_header_bytes);
    parser.body_limit(server_.settings.max_request_bytes);  // Checked against Content-Length, before any allocation.
    allow(server_.settings.client_timeout);
    try {
      co_await http::async_read_header(stream_, buffer_, parser);
      if (!parser.is_done()) co_await read_body(parser, held);
    } catch (const beast::system_error& failure) {
      explain(failure.code());
      throw;
    }
  }

  awaitable<void> read_body(Parser& parser, Share& held) {
    const HttpSettings& limits = server_.settings;
    if (surplus_) throw Refusal(Status::unavailable, "more than ", limits.max_connections, " connections are open");
    if (beast::iequals(parser.get()[http::field::expect], "100-continue")) {
      constexpr std::string_view go_on = "HTTP/1.1 100 Continue\r\n\r\n";
      co_await asio::async_write(stream_, asio::buffer(go_on));
    }
    while (!parser.is_done()) {
      co_await http::async_read_some(stream_, buffer_, parser);
      held.resize(parser.get().body().size());
      if (server_.held_bytes > limits.max_held_bytes) {
        throw Refusal(Status::unavailable, "the bodies in memory exceed ", limits.max_held_bytes, " bytes");
      }
    }
  }

  // Throws a refusal if the fault lies in what was sent, and not in the socket.
  void explain(const beast::error_code& error) const {
    if (error == http::error::body_limit) {
      throw Refusal(Status::too_large, "the body exceeds ", server_.settings.max_request_bytes, " bytes");
    }
    if (error == http::error::header_limit) {
      throw Refusal(Status::header_too_large, "the header exceeds ", max_header_bytes, " bytes");
    }
    const bool from_parser = error.category() == make_error_code(http::error::bad_method).category();
    require(!from_parser, "malformed HTTP: ", error.message());
  }

  awaitable<HttpResponse> answer(HttpRequest request) {
    request.client_left = watch_client();
    HttpResponse response;
    asio::steady_timer replied(server_.io, Clock::time_point::max());
    handler_.handle(request, [&](HttpResponse given) {
      response = std::move(given);
      asio::post(server_.io, [&replied] { replied.cancel(); });
    });
    beast::error_code ignored;
    co_await replied.async_wait(asio::redirect_error(ignored));
    stream_.socket().cancel();  // Ends the watch.
    co_return response;
  }

  // A peek fails once the client has closed its side.
  std::stop_token watch_client() {
    std::stop_source left;
    auto peeked = [left](const beast::error_code& error, size_t) mutable {
      if (error && error != asio::error::operation_aborted) left.request_stop();
    };
    stream_.socket().async_receive(asio::buffer(&peeked_byte_, 1), tcp::socket::message_peek, std::move(peeked));
    return left.get_token();
  }

  awaitable<void> write(HttpResponse response, bool header_only) {
    http::response<http::string_body> message;
    message.result(static_cast<unsigned>(response.status));
    for (const auto& [name, value] : response.headers) message.set(name, value);
    message.keep_alive(open_);
    message.content_length(response.body.size());
    if (!header_only) message.body() = std::move(response.body);
    allow(server_.settings.client_timeout);
    co_await http::async_write(stream_, message);
  }

  beast::tcp_stream stream_;
  beast::flat_buffer buffer_{buffer_bytes};
  HttpServer::State& server_;
  HttpHandler& handler_;
  Share counted_;
  bool surplus_;  // Over the limit: it gets a moment for one request with no body, such as a health probe.
  bool open_ = true;
  char peeked_byte_ = 0;
};

awaitable<void> converse(tcp::socket socket, HttpServer::State& server, HttpHandler& handler) {
  Connection connection(std::move(socket), server, handler);
  co_await connection.serve();
}

awaitable<void> sleep_for(HttpServer::State& server, Clock::duration time) {
  asio::steady_timer timer(server.io, time);
  co_await timer.async_wait();
}

awaitable<void> accept_connections(HttpServer::State& server, HttpHandler& handler) {
  const auto closed = [&server](const std::exception_ptr&) { server.stop_if_drained(); };
  for (;;) {
    beast::error_code error;
    tcp::socket socket = co_await server.acceptor.async_accept(asio::redirect_error(error));
    if (error) {
      co_await sleep_for(server, 100ms);  // Out of file descriptors, most likely: trying again at once would spin.
    } else {
      asio::co_spawn(server.io, converse(std::move(socket), server, handler), closed);
    }
  }
}

awaitable<void> shut_down_on(asio::signal_set& signals, HttpServer::State& server) {
  co_await signals.async_wait();
  signals.clear();  // A second signal ends the process at once.
  server.phase = Phase::leaving;
  co_await sleep_for(server, server.settings.shutdown_delay);
  server.phase = Phase::draining;
  server.stop_if_drained();
}

}  // namespace

HttpServer::HttpServer(const HttpSettings& settings) : state_(std::make_unique<State>()) {
  state_->settings = settings;
  try {
    state_->acceptor = tcp::acceptor(state_->io, {asio::ip::make_address(settings.host), settings.port});
  } catch (const beast::system_error& failure) {
    const std::string address = settings.host + ", port " + std::to_string(settings.port);
    throw std::runtime_error("cannot listen on the IP address " + address + ": " + failure.code().message());
  }
}

HttpServer::~HttpServer() = default;

void HttpServer::run(HttpHandler& handler) {
  asio::signal_set signals(state_->io, SIGINT, SIGTERM);
  asio::co_spawn(state_->io, shut_down_on(signals, *state_), asio::detached);
  asio::co_spawn(state_->io, accept_connections(*state_, handler), asio::detached);
  std::cout << "Listening on http://" << state_->acceptor.local_endpoint() << '\n' << std::flush;
  state_->io.run();
}

}  // namespace server
