cmake_minimum_required(VERSION 3.20)
project(driver_port C)

find_package(packrt REQUIRED)

add_executable(driver_port main.c driver.c)
target_link_libraries(driver_port PRIVATE packrt::packrt)

add_library(sram MODULE driver.c)
target_link_libraries(sram PRIVATE packrt::packrt)
