// The entry point of a console program.
extern "C" {
int program_main(int, char**) __asm__("main");
void construct_module();
void destroy_module();
[[noreturn]] void exit(int);
int _configure_narrow_argv(int);
int _initialize_narrow_environment();
int _crt_atexit(void (*)());
int* __p___argc();
char*** __p___argv();

void mainCRTStartup() {
  _configure_narrow_argv(1);
  _initialize_narrow_environment();
  _crt_atexit(destroy_module);
  construct_module();
  exit(program_main(*__p___argc(), *__p___argv()));
}
}
