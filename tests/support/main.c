/* The main of a test program that has nothing to set up. */
#include "harness.h"

int main(int argc, char **argv) { return run_program(argc, argv); }
