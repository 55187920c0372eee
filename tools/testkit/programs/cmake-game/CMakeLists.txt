# A game that finds the packaged C library. SOURCE names its one file.
cmake_minimum_required(VERSION 3.16)
project(game C)

find_package(pinhole 0.1 REQUIRED)

add_executable(hello "${SOURCE}")
target_link_libraries(hello PRIVATE pinhole::pinhole)

if(TARGET pinhole::static)
  add_executable(hello-static "${SOURCE}")
  target_link_libraries(hello-static PRIVATE pinhole::static)
endif()
