add_executable(weft_soak main.cpp)
target_link_libraries(weft_soak PRIVATE weft::weft)
# Sanitizers hold on to freed memory. `make soak` is the long run.
if(NOT CMAKE_CXX_FLAGS MATCHES "-fsanitize")
  add_test(NAME soak COMMAND weft_soak 175000)
endif()
