// host FIRST SECOND ARGS: loads two libraries globally, and calls their `main` with ARGS, twice.
#include <dlfcn.h>

#include <cstdio>

int main(int argc, char** argv) {
  using Main = int (*)(int, char**);
  Main mains[2];
  for (int i = 0; i < 2; ++i) {
    void* library = dlopen(argv[1 + i], RTLD_NOW | RTLD_GLOBAL);
    if (library == nullptr) {
      std::fprintf(stderr, "%s\n", dlerror());
      return 1;
    }
    mains[i] = reinterpret_cast<Main>(dlsym(library, "main"));
  }
  for (int i = 0; i < 4; ++i) {
    if (mains[i % 2](argc - 2, argv + 2) != 0) return 1;
  }
  return 0;
}
