// This goes into the host code that nvcc writes for a file with floating-point adds, so that the program is exact without
// the preset too. That code is preprocessed already, so it can include no header.
extern "C" {
void* ordito_dlopen(const char*, int) __asm__("dlopen");
void* ordito_dlsym(void*, const char*) __asm__("dlsym");
char* ordito_getenv(const char*) __asm__("getenv");
int ordito_dprintf(int, const char*, ...) __asm__("dprintf");
void ordito_exit(int) __asm__("_exit");
}

__attribute__((constructor(101))) static void ordito_load() {
  const char* path = ordito_getenv(ORDITO_VARIABLE);
  if (!path) path = ORDITO_LIBRARY;
  void* library = ordito_dlopen(path, 0x102);  // RTLD_NOW | RTLD_GLOBAL
  void* found = library ? ordito_dlsym(library, ORDITO_ATTACH) : library;
  void (*attach)();
  __builtin_memcpy(&attach, &found, sizeof attach);
  if (attach) return attach();
  ordito_dprintf(2, "ordito: this program was built with exact atomics, and cannot load %s; run it under "
                    "'ordito exec --preset atomics --', or set %s to that library\n", path, ORDITO_VARIABLE);
  ordito_exit(2);
}
