@rem Sets what Visual Studio's script sets, with its letter case, closing backslashes and banner.
@echo **********************************************************************
@echo ** A stub Developer Command Prompt
@echo **********************************************************************
@pushd "%~dp0..\.."
@set "VCINSTALLDIR=%CD%\"
@cd ..
@set "WindowsSdkDir=%CD%\Kit\"
@popd
@set "VCToolsVersion=14.44.35207"
@set "VCToolsInstallDir=%VCINSTALLDIR%Tools\MSVC\%VCToolsVersion%\"
@set "VCToolsRedistDir=%VCINSTALLDIR%Redist\MSVC\14.44.35112\"
@set "INCLUDE=%VCToolsInstallDir%include;%WindowsSdkDir%Include\ucrt;%INCLUDE%"
@set "LIB=%VCToolsInstallDir%lib\x64;%LIB%"
@set "Path=%VCToolsInstallDir%bin\HostX64\x64;%WindowsSdkDir%bin\x64;%PATH%"
@set "Platform=x64"
@set "VSCMD_ARG_HOST_ARCH=x64"
@set "VSCMD_ARG_TGT_ARCH=x64"
@echo [vcvarsall.bat] Environment initialized for: 'x64'
