// clang defines __ELF__ for the host side of a HIP file too, so libc++ does not declare its objects dllimport there.
// The kernel files use two of them, and get copies that are made when torch_hip.dll loads.
#include <cstring>
#include <iostream>
#include <locale>

#pragma comment(linker, "/alternatename:?cout@__1@std@@3V?$basic_ostream@DU?$char_traits@D@__1@std@@@12@A=cout_copy")
#pragma comment(linker, "/alternatename:?id@?$ctype@D@__1@std@@2V0locale@23@A=ctype_id_copy")

extern "C" {
alignas(16) char cout_copy[sizeof(std::cout)];
alignas(16) char ctype_id_copy[sizeof(std::locale::id)];
}

static const bool copied = std::memcpy(cout_copy, &std::cout, sizeof cout_copy) &&
                           std::memcpy(ctype_id_copy, &std::ctype<char>::id, sizeof ctype_id_copy);
