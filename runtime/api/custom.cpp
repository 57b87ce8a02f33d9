// The C API's custom operators: each call of one becomes a Procedure, whose results are held to its shape rule.
#include <absl/cleanup/cleanup.h>
#include <sprat/custom.h>

#include "runtime/api/attribute.hpp"
#include "runtime/api/boundary.hpp"
#include "runtime/api/options.hpp"
#include "runtime/api/summary.hpp"
#include "runtime/api/tensor.hpp"
#include "runtime/signature.hpp"
#include "serialization/onnx/reading/summary.hpp"

namespace sprat::api {
namespace {

ErrorCode code_from(sprat_code code) {
  // clang-format off
  switch (code) {
    case SPRAT_UNSUPPORTED: return ErrorCode::unsupported;
    case SPRAT_IO: return ErrorCode::io;
    case SPRAT_TOO_LARGE: return ErrorCode::too_large;
    case SPRAT_DEVICE: return ErrorCode::device;
    default: return ErrorCode::invalid;
  }
  // clang-format on
}

void throw_if(sprat_error* error) {
  if (!error) return;
  const absl::Cleanup destroy = [&] { sprat_error_destroy(error); };
  throw Error(code_from(sprat_error_code(error)), sprat_error_message(error));
}

// The host's operator, which is released with its last user.
using Host = std::shared_ptr<const sprat_custom_operator>;

// One node of a custom operator.
struct Site {
  Site(Host host, Call named, const Values& inputs) : host(std::move(host)), call(std::move(named)) {
    attributes = storage.array(call.attributes, [&](auto& each) { return expose(each.first, each.second, storage); });
    for (const Value input : inputs) is_given.push_back(static_cast<bool>(input));
  }

  // For each input, `make` of the next of `given`, or `omitted`.
  template <class T>
  const T* spread(const auto& given, const T& omitted, Storage& place, const auto& make) const {
    auto next = given.begin();
    return place.array(is_given, [&](bool is_here) -> T { return is_here ? make(*next++) : omitted; });
  }

  Host host;
  Call call;
  std::vector<bool> is_given;
  Storage storage;
  const sprat_attribute* attributes;
};

// What the callbacks see: first the shape rule, and then perhaps a run.
class Visit : public sprat_call {
 public:
  Visit(const Site& site, Facts facts) : sprat_call{site.attributes, site.call.attributes.size()}, site_(site) {
    static constexpr sprat_port omitted{.name = "", .rank = -1};
    input_types = site.spread(facts, &omitted, storage_, [&](const Fact& fact) { return port_of(fact); });
    input_count = site.is_given.size();
    output_count = site.call.output_count;
    throw_if(site.host->infer(site.host->context, this));
    require(declared_.size() >= output_count, "{} outputs are asked for, but the shape rule declares {}", output_count,
            declared_.size());
  }

  MaybeFacts facts() const { return {declared_.begin(), declared_.begin() + site_.call.output_count}; }

  std::vector<Tensor> run(Tensors tensors) {
    inputs = site_.spread(tensors, sprat_view{}, storage_, [&](const Tensor& each) { return view_of(each, storage_); });
    output_types = storage_.array(declared_, [&](const Fact& fact) { return port_of(fact); });
    results_.resize(declared_.size());
    throw_if(site_.host->run(site_.host->context, this));
    results_.resize(site_.call.output_count);
    for (size_t i = 0; i < results_.size(); ++i) {
      require(static_cast<bool>(results_[i]), "the run gave no output {}", i);
    }
    return std::move(results_);
  }

  void declare(sprat_element element, const sprat_dim* shape, int32_t rank) {
    require(results_.empty(), "only a shape rule declares outputs");
    Fact fact = fact_from(element, shape, rank, [&](const std::string& name) {
      return free_sizes_.try_emplace(name, Dim::symbol()).first->second;
    });
    if (is_boxed(fact.element)) fail(ErrorCode::unsupported, "a custom operator cannot give {}", fact.element);
    declared_.push_back(std::move(fact));
  }

  void* allocate(size_t index, const int64_t* shape, int32_t rank) {
    require(!results_.empty(), "only a run allocates outputs");
    require(index < results_.size(), "there is no output {}: the shape rule declares {}", index, results_.size());
    require(!results_[index], "output {} is allocated twice", index);
    require(rank >= -1 && rank <= max_rank, "the rank is {}, not from -1 to {}", rank, max_rank);
    const Fact& fact = declared_[index];
    require(rank >= 0 || fact.shape.is_known(), "output {} is {}, so the run must give its shape", index, fact);
    const std::span sizes = array(shape, std::max(rank, 0), "shape");
    const Extents extents = rank >= 0 ? Extents(sizes.begin(), sizes.end()) : fact.shape.extents();
    require(may_have(fact.shape, extents), "output {} is declared as {}, not {}", index, fact, extents);
    Tensor& result = results_[index] = Tensor(fact.element, extents);
    std::fill_n(result.bytes(), result.byte_size(), std::byte{0});
    settle(fact.shape, extents);
    return result.bytes();
  }

 private:
  // The name by which a shape rule can tell this size from all others, and refer to it.
  const char* name_of(const Dim& dim) {
    const auto known = std::ranges::find(free_sizes_, dim, [](const auto& entry) { return entry.second; });
    if (known != free_sizes_.end()) return known->first.c_str();
    std::string name = to_string(dim);
    while (free_sizes_.contains(name)) name += '\'';
    return free_sizes_.emplace(name, dim).first->first.c_str();
  }

  const sprat_port* port_of(const Fact& fact) {
    const sprat_dim* shape = storage_.array(fact.shape, [&](const Dim& dim) {
      return dim.is_known() ? sprat_dim{dim.value(), ""} : sprat_dim{-1, name_of(dim)};
    });
    return storage_.keep(sprat_port{"", static_cast<sprat_element>(fact.element), fact.rank(), shape});
  }

  // The first output with a free size fixes it for the others, since the graph takes them to be equal.
  void settle(const Shape& shape, const Extents& extents) {
    for (int axis = 0; axis < shape.rank(); ++axis) {
      if (shape[axis].is_known()) continue;
      const int64_t first = chosen_.try_emplace(name_of(shape[axis]), extents[axis]).first->second;
      require(first == extents[axis], "the size '{}' is both {} and {}", name_of(shape[axis]), first, extents[axis]);
    }
  }

  const Site& site_;
  Storage storage_;
  std::map<std::string, Dim> free_sizes_;
  std::map<std::string, int64_t> chosen_;
  std::vector<Fact> declared_;
  std::vector<Tensor> results_;  // Empty until a run.
};

Procedure procedure_of(const std::shared_ptr<const Site>& site) {
  const Call& call = site->call;
  return {.name = call.domain.empty() ? call.name : text("{}.{}", call.domain, call.name),
          .output_count = call.output_count,
          .infer = [site](Facts inputs) { return Visit(*site, inputs).facts(); },
          .run = [site](Tensors inputs) { return Visit(*site, facts_of(inputs)).run(inputs); }};
}

void add_operator(CustomOperators& operators, const sprat_custom_operator& given) {
  const std::string domain(domain_named(non_null(given.domain, "custom->domain")));
  const std::string name = non_null(given.name, "custom->name");
  non_null(given.infer, "custom->infer");
  non_null(given.run, "custom->run");
  require(!name.empty(), "a custom operator needs a name");
  require(!is_built_in(domain, name), "sprat has its own '{}' in the domain '{}'", name, domain);
  require(!operators.contains({domain, name}), "the registry has '{}' in the domain '{}' already", name, domain);
  const Host host(new sprat_custom_operator(given), [](const sprat_custom_operator* done) {
    if (done->release) done->release(done->context);
    delete done;
  });
  operators[{domain, name}] = [host](const Call& call, const Values& inputs) {
    return procedure_of(std::make_shared<Site>(host, call, inputs));
  };
}

}  // namespace
}  // namespace sprat::api

using namespace sprat;
using namespace sprat::api;

sprat_error* sprat_call_declare(sprat_call* call, sprat_element element, const sprat_dim* shape, int32_t rank) {
  return guarded([&] { static_cast<Visit*>(non_null(call, "call"))->declare(element, shape, rank); });
}

sprat_error* sprat_call_allocate(sprat_call* call, size_t output, const int64_t* shape, int32_t rank, void** data) {
  return guarded([&] {
    void*& result = cleared(data, "data");
    result = static_cast<Visit*>(non_null(call, "call"))->allocate(output, shape, rank);
  });
}

sprat_error* sprat_registry_create(sprat_registry** registry) {
  return guarded([&] {
    sprat_registry*& result = cleared(registry, "registry");
    result = new sprat_registry;
  });
}

sprat_error* sprat_registry_add(sprat_registry* registry, const sprat_custom_operator* custom) {
  return guarded([&] { add_operator(non_null(registry, "registry")->operators, read_sized(custom, "custom")); });
}

void sprat_registry_destroy(sprat_registry* registry) { delete registry; }
