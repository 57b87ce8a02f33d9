// The C API's compiled files: writing them, and telling what one holds.
#include "runtime/attachments.hpp"

#include <sprat/inside.h>

#include "runtime/api/boundary.hpp"
#include "runtime/api/model.hpp"
#include "runtime/api/options.hpp"
#include "runtime/api/tensor.hpp"
#include "runtime/source.hpp"

using namespace sprat;
using namespace sprat::api;

namespace {

sprat_compiled expose(const CompiledFile& file, Storage& storage) {
  const Rewrites rewrites = file.rewrites();
  const AttachedSummary& attached = *storage.keep(summarize(file.attachments()));
  return {.format = file.format(),
          .optimized = rewrites.optimized,
          .device = device_of(rewrites.place),
          .packed_for = attached.packed_for.c_str(),
          .packing_count = attached.packing_count,
          .packed_bytes = attached.packed_bytes,
          .suits_this_cpu = attached.suits_this_cpu,
          .tuned_for = attached.tuned_for.c_str(),
          .tuned_count = attached.tuned_count};
}

}  // namespace

sprat_error* sprat_compile(const char* path, const sprat_options* options, const char* output_path) {
  return guarded([&] {
    non_null(output_path, "output_path");
    Options settings = checked(read_options(options));
    require(!settings.tune, "tuning needs runs: load the model as saveable, run it, and save it");
    Source source = read_source(non_null(path, "path"), read_reading(options));
    if (settings.place == Place::cpu) {
      settings.saveable = true;
      return within(path, [&] { return Model(std::move(source), settings); }).save(output_path);
    }
    Journal unread;
    within(path, [&] { rewrite(source, options_for(source, settings), unread); });
    write_source(output_path, source);
  });
}

sprat_error* sprat_model_save(const sprat_model* model, const char* path) {
  return guarded([&] { non_null(model, "model")->model.save(non_null(path, "path")); });
}

sprat_error* sprat_compiled_read(const char* path, const sprat_compiled** compiled) {
  return guarded([&] {
    const sprat_compiled*& result = cleared(compiled, "compiled");
    const std::filesystem::path file = non_null(path, "path");
    if (!is_compiled(file)) return;
    result = make_owned<sprat_compiled>([&](Storage& storage) { return expose(CompiledFile::map(file), storage); });
  });
}

void sprat_compiled_destroy(const sprat_compiled* compiled) { destroy(compiled); }
