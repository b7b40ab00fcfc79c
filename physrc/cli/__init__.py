"""The command line. It holds no logic, and imports the library only once a command runs."""
