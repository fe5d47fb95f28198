// The sluice command of the Python package: the library holds all of it.
void sluice_main(void);

int main(void) { sluice_main(); }
