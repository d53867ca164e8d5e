/* The layout of every bare-metal board. There is no heap: the stack has the rest of RAM. */
ENTRY(prt_cpu_reset)

SECTIONS {
  .boot : { KEEP(*(.boot)) } > BOOT
  .text : { *(.text .text.*) } > FLASH
  .rodata : { *(.rodata .rodata.* .srodata .srodata.*) } > FLASH
  .ARM.exidx : { *(.ARM.exidx*) } > FLASH
  .init_array : ALIGN(4) {
    prt_constructors_start = .;
    KEEP(*(.preinit_array))
    KEEP(*(SORT_BY_INIT_PRIORITY(.init_array.*)))
    KEEP(*(.init_array))
    prt_constructors_end = .;
  } > FLASH

  .data : ALIGN(4) {
    prt_data_start = .;
    *(.data .data.* .sdata .sdata.*)
    . = ALIGN(4);
    prt_data_end = .;
  } > RAM AT > FLASH
  prt_data_image = LOADADDR(.data);

  /* picolibc's errno is thread-local, and such a section takes no room by itself. */
  .tdata : { *(.tdata .tdata.*) } > RAM
  .tbss : { *(.tbss .tbss.*) } > RAM
  prt_thread_data = ADDR(.tbss);
  .bss (NOLOAD) : {
    . += SIZEOF(.tbss);
    *(.sbss .sbss.* .bss .bss.* COMMON)
    . = ALIGN(4);
  } > RAM AT > RAM

  prt_stack_limit = .;
  prt_stack_top = (ORIGIN(RAM) + LENGTH(RAM)) & ~15;
}

ASSERT(SIZEOF(.tdata) == 0, "a thread-local variable must start as zero")
ASSERT(prt_stack_limit + 256 <= prt_stack_top, "RAM has no room left for a stack")
