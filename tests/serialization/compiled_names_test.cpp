// The names in the source that are also names in a .sprat file. To change one is to change the format.
#include <catch2/catch_test_macros.hpp>
#include <sstream>
#include <typeindex>

#include "graph/provenance.hpp"
#include "ops/procedures/sequence.hpp"
#include "ops/stored.hpp"
#include "serialization/compiled/compiled.hpp"
#include "serialization/compiled/reflection.hpp"

namespace sprat::test {
namespace {

using namespace compiled;  // NOLINT(google-build-using-namespace)

const std::filesystem::path source = SPRAT_SOURCE;

std::string contents_of(const std::filesystem::path& file) { return std::string(read_file(file).view()); }

// A line for each record and enumeration, named after the place where it is first met.
class Listing {
 public:
  template <class T>
  void add(const std::string& place) {
    if (!seen_.insert(typeid(T)).second) return;
    if constexpr (std::is_enum_v<T>) {
      add_line(place, enumerator_names<T>());
    } else if constexpr (Nullable<T>) {
      add<std::remove_cvref_t<decltype(*T())>>(place);
    } else if constexpr (Map<T>) {
      add<typename T::mapped_type>(place);
    } else if constexpr (std::ranges::range<T>) {
      add<std::ranges::range_value_t<T>>(place);
    } else if constexpr (std::is_aggregate_v<T>) {
      add_line(place, boost::pfr::names_as_array<T>());
      boost::pfr::for_each_field_with_name(
          T{}, [&]<class Field>(std::string_view name, const Field&) { add<Field>(text("{}.{}", place, name)); });
    }
  }

  void add_line(const std::string& place, const auto& names) {
    lines_ += place + ":";
    for (const std::string_view name : names) lines_ += name.empty() ? "" : text(" {}", name);
    lines_ += "\n";
  }

  const std::string& lines() const { return lines_; }

 private:
  std::set<std::type_index> seen_;
  std::string lines_;
};

TEST_CASE("fields, enumerators and operators have the names of format 1", "[compiled]") {
  Listing listing;
  listing.add<Summary>("Summary");
  listing.add<Rewrites>("Rewrites");
  listing.add<Emission>("Emission");
  listing.add<LoopFields>("Loop");
  listing.add<Expression::Kind>("Size");
  listing.add_line("Attribute", attribute_kinds);
  listing.add_line("Procedure", std::array{sequence_construct().name, common_length().name, mapped_length().name,
                                           mapped_item().name});
  std::vector<std::string_view> operators;
  any_stored_op([&]<class T>(const StoredOp<T>& entry) {
    operators.push_back(entry.name);
    listing.add<T>(std::string(entry.name));
    return false;
  });
  listing.add_line("Operator", operators);
  INFO("see \"Changing the format\" in docs/format.md");
  CHECK(listing.lines() == contents_of(source / "tests/format_1/names.txt"));
}

// Nothing lists what lowerings emit, so these are sought in the source.
TEST_CASE("what calls emit has the names of format 1", "[compiled]") {
  std::string code;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(source / "ops")) {
    if (entry.is_regular_file()) code += contents_of(entry);
  }
  std::istringstream names(contents_of(source / "tests/format_1/emitted.txt"));
  for (std::string name; names >> name;) {
    INFO(name);
    CHECK(code.find('"' + name + '"') != code.npos);
  }
}

}  // namespace
}  // namespace sprat::test
