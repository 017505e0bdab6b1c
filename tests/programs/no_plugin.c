/* A shared library that lacks the entry point of a plugin. */
const int no_plugin = 1;
