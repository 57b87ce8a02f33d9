# Writes the source file OUTPUT, which holds the text of each device header under ROOT.

file(GLOB headers RELATIVE ${ROOT} ${ROOT}/backends/cuda/device/* ${ROOT}/ops/sampling/bins.hpp)
set(entries "")
foreach(header IN LISTS headers)
  file(READ ${ROOT}/${header} text)
  string(APPEND entries "    {\"${header}\", R\"sprat(${text})sprat\"},\n")
endforeach()

file(WRITE ${OUTPUT} "#include \"backends/cuda/source.hpp\"

std::span<const sprat::cuda::Header> sprat::cuda::device_headers() {
  static constexpr Header headers[] = {
${entries}  };
  return headers;
}
")
