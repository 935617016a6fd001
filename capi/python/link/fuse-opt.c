// The package's fuse-opt. Its library holds the tool's `main`, so that one copy of LLVM serves both.

int fuseOptMain(int argc, char **argv);

int main(int argc, char **argv) { return fuseOptMain(argc, argv); }
