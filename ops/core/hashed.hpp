// Hash tables with Abseil's hashes. Its own tables crash once an allocation has failed in them, so we use none.
#pragma once

#include <absl/container/hash_container_defaults.h>

#include <unordered_map>
#include <unordered_set>

namespace sprat {

template <class Key, class T>
using HashMap = std::unordered_map<Key, T, absl::DefaultHashContainerHash<Key>, absl::DefaultHashContainerEq<Key>>;

template <class Key>
using HashSet = std::unordered_set<Key, absl::DefaultHashContainerHash<Key>, absl::DefaultHashContainerEq<Key>>;

}  // namespace sprat
