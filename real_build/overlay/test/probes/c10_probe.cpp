// Crosses c10.dll's boundary with strings, thread-locals and an exception.
#include <c10/core/CPUAllocator.h>
#include <c10/core/Device.h>
#include <c10/core/GradMode.h>

#include <iostream>
#include <thread>

int main() {
  std::cout << c10::Device("cuda:1") << ' ' << bool(c10::GetCPUAllocator()->allocate(64)) << ' ';
  c10::GradMode::set_enabled(false);
  std::thread([] { std::cout << c10::GradMode::is_enabled() << ' '; }).join();
  std::cout << c10::GradMode::is_enabled() << ' ';
  try {
    c10::Device("abacus");
  } catch (const c10::Error& error) {
    std::cout << "caught " << (error.msg().find("abacus") != std::string::npos) << std::endl;
  }
}
