// `sprat ops` and `sprat optimize`, each of which is one call of the library.
#include <sprat/inside.hpp>

#include "request.hpp"
#include "text.hpp"

namespace sprat::command {

void list_operators(const Request& /*request*/) {
  Table table("llll");
  table.add({"Domain", "Operator", "Opsets", "Backends"});
  for (const sprat_operator* each : operators()) {
    table.add({each->domain, each->name, text("{}-{}", each->oldest_opset, each->newest_opset),
               each->on_cuda ? "cpu, cuda" : "cpu"});
  }
  table.print();
}

void optimize(const Request& request) { write_optimized(request.model, request.output_file, request.options); }

}  // namespace sprat::command
