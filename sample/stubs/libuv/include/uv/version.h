#pragma once

extern "C" __declspec(dllimport) unsigned uv_version();
