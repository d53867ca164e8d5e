# One libFuzzer program for each fuzz_*.c. corpus.py has the options to configure with.
file(GLOB targets CONFIGURE_DEPENDS fuzz_*.c)
foreach(source IN LISTS targets)
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source} fuzz.c isolate.c)
  target_compile_options(${name} PRIVATE ${packrt_warnings})
  target_compile_definitions(${name} PRIVATE _GNU_SOURCE)
  target_link_options(${name} PRIVATE -fsanitize=fuzzer)
  target_link_libraries(${name} PRIVATE packrt)
endforeach()

# Once these loops are unrolled, the sanitizers take longer over them than over all the rest.
file(GLOB unrolled ${PROJECT_SOURCE_DIR}/csrc/loops/avx*/*.c)
set_source_files_properties(${unrolled} TARGET_DIRECTORY packrt PROPERTIES COMPILE_OPTIONS -O0)
