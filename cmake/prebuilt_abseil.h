// Under a sanitizer, the headers of Abseil and Protobuf poison parts of their objects, which their prebuilt code would
// never unpoison. This goes ahead of every file that uses them, and hides the sanitizer from them.
#pragma once

#include <absl/base/config.h>

#undef ABSL_HAVE_ADDRESS_SANITIZER
#undef ABSL_HAVE_THREAD_SANITIZER
