// sprat-server: serves models over HTTP with the Open Inference Protocol. See docs/server.md.
#include <iostream>

#include "http.hpp"
#include "service.hpp"

int main(int argc, char** argv) {
  try {
    const server::Settings settings = server::parse_settings(argc, argv);
    const auto report = [](sprat::LogLevel, std::string_view text) { std::cerr << "sprat-server: " << text << '\n'; };
    sprat::set_log_sink(report, sprat::LogLevel::warning);
    server::HttpServer http(settings.http);  // First, so that a port in use is found before the models are loaded.
    server::Service service(settings);
    http.run(service);
    return 0;
  } catch (const std::exception& error) {
    std::cerr << "sprat-server: " << error.what() << '\n';
    return 1;
  }
}
