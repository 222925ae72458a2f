// Stands for a program's own use of the libraries that graft bundles.
#include <dnnl.h>
#include <google/protobuf/io/coded_stream.h>
#include <png.h>
#include <zlib.h>

#include <cstdio>
// It needs <cstdio> first.
#include <jpeglib.h>

int main(int, char**) {
  dnnl_engine_t engine = nullptr;
  if (dnnl_engine_create(&engine, dnnl_cpu, 0) != dnnl_success) return 1;
  dnnl_engine_destroy(engine);
  // graft sets its own oneDNN's.
  int capacity = 0;
  dnnl_get_primitive_cache_capacity(&capacity);

  const uint8_t bytes[] = {0xAC, 0x02};
  uint32_t number = 0;
  if (!google::protobuf::io::CodedInputStream(bytes, 2).ReadVarint32(&number)) return 1;

  jpeg_error_mgr errors{};
  if (jpeg_std_error(&errors) == nullptr || png_access_version_number() == 0) return 1;
  std::printf("neighbour: %d %u %lx\n", capacity, number, adler32(1, bytes, 2));
  return 0;
}
