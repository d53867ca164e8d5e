/* Generated from rv32imc/board.toml in packrt's boards. */
MEMORY {
  FLASH (rx) : ORIGIN = 0x80000000, LENGTH = DEFINED(packrt_flash_size) ? packrt_flash_size : 16384K
  RAM (rw) : ORIGIN = 0x81000000, LENGTH = DEFINED(packrt_ram_size) ? packrt_ram_size : 16384K
}
REGION_ALIAS("BOOT", FLASH)
INCLUDE sections.ld
