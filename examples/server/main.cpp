// sprat-server: serves models over HTTP with the Open Inference Protocol. See docs/server.md.
#include "http.hpp"
#include "log.hpp"
#include "service.hpp"

int main(int argc, char** argv) {
  try {
    const server::Settings settings = server::parse_settings(argc, argv);
    sprat::set_log_sink([](sprat::LogLevel, std::string_view text) { server::report(text); }, sprat::LogLevel::warning);
    server::HttpServer http(settings.http);  // First, so that a port in use is found before the models are loaded.
    server::Service service(settings);
    http.run(service);
    return 0;
  } catch (const std::exception& error) {
    server::report(error.what());
    return 1;
  }
}
