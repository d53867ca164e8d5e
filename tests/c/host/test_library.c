#include <stdio.h>

#include "fixture.h"
#include "packrt/host.h"
#include "tvm_hooks.h"

static packrt_status call_once(const packrt_library *library) {
  packrt_function function;
  if (!packrt_library_find(library, "once", &function)) return PACKRT_NOT_FOUND;
  packrt_table table = {&function, 1, NULL};
  packrt_stack stack;
  packrt_stack_init(&stack, NULL, 0, &table);
  return packrt_stack_call(&stack, "once", PACKRT_TYPE_NONE, NULL, &error);
}

static void field_several_models_get_separate_libraries(void) {
  packrt_library *first;
  packrt_library *second;
  packrt_function function;
  OK(packrt_library_open(&first, SLOT_KERNELS, &error));
  OK(packrt_library_open(&second, SLOT_KERNELS, &error));
  OK(call_once(first));
  packrt_library_close(first);
  OK(call_once(second));
  FAILS(call_once(second), PACKRT_CALL_FAILED, "called before");
  CHECK(!packrt_library_find(second, "exit", &function));
  CHECK(!packrt_library_find(second, "__TVMAPISetLastError", &function));
  packrt_library_close(second);
}

static void field_wrong_file_library_for_another_cpu(void) {
  FILE *file = fopen(SLOT_KERNELS, "rb");
  CHECK(file);
  size_t size = fread(work, 1, sizeof work, file);
  CHECK(fclose(file) == 0 && size < sizeof work);
  packrt_library_info native;
  packrt_library_info foreign;
  packrt_library *library;
  OK(packrt_library_inspect(work, size, &native, &error));
  CHECK(native.native && native.shared && native.has_kernels);
  uint16_t machine = strcmp(native.cpu, "aarch64") ? 183 : 62;  // ELF's aarch64, or x86_64
  memcpy(work + 18, &machine, sizeof machine);
  OK(packrt_library_inspect(work, size, &foreign, &error));
  FAILS(packrt_library_open_bytes(&library, work, size, &error), PACKRT_UNSUPPORTED, native.cpu);
  CHECK(says(foreign.cpu) && !library);
}

static void a_failed_session_is_null(void) {
  packrt_session *session;
  FAILS(packrt_session_open(&session, &(packrt_session_options){.library = SLOT_KERNELS}, &error),
        PACKRT_NOT_FOUND, "no graph");
  CHECK(!session && packrt_run(packrt_session_executor(session), NULL) == PACKRT_NOT_READY);
  FAILS(packrt_session_open(&session, &(packrt_session_options){.graph = SLOT_KERNELS}, &error),
        PACKRT_WRONG_FILE, "ELF");
}

static void system_lib_registration(void) {
  CHECK(TVMBackendRegisterSystemLibSymbol("old", (void *)add) == 0);
  CHECK(TVMBackendRegisterSystemLibSymbol("__tvm_module_ctx", work) == 0);
  CHECK(TVMFFIEnvModRegisterSystemLibSymbol("__tvm_ffi_new", (void *)add) == 0);
  packrt_table table = packrt_system_lib_table(&kernels);
  CHECK(table.count == 2 && packrt_table_find(&table, "add"));
  CHECK(packrt_table_find(&table, "old")->convention == &packrt_tvm_convention);
  CHECK(packrt_table_find(&table, "new")->convention == &packrt_tvm_ffi_convention);
}

int main(void) {
  RUN(field_several_models_get_separate_libraries);
  RUN(field_wrong_file_library_for_another_cpu);
  RUN(a_failed_session_is_null);
  RUN(system_lib_registration);
  return failures != 0;
}
