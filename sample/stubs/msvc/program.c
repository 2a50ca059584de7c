/* This lets CMake's probes link a program. Nothing runs one. */
int main(void);

int mainCRTStartup(void) { return main(); }
