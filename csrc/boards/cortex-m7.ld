/* Generated from cortex-m7/board.toml in packrt's boards. */
MEMORY {
  FLASH (rx) : ORIGIN = 0x00000000, LENGTH = DEFINED(packrt_flash_size) ? packrt_flash_size : 4096K
  RAM (rw) : ORIGIN = 0x20000000, LENGTH = DEFINED(packrt_ram_size) ? packrt_ram_size : 4096K
}
REGION_ALIAS("BOOT", FLASH)
INCLUDE sections.ld
