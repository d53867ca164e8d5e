/* Generated from cortex-m55/board.toml in packrt's boards. */
MEMORY {
  BOOT (rx) : ORIGIN = 0x00000000, LENGTH = 1K
  FLASH (rx) : ORIGIN = 0x28000000, LENGTH = DEFINED(packrt_flash_size) ? packrt_flash_size : 8192K
  RAM (rw) : ORIGIN = 0x21000000, LENGTH = DEFINED(packrt_ram_size) ? packrt_ram_size : 4096K
}
INCLUDE sections.ld
