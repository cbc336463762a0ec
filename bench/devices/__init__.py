"""The devices other than `cpu`, each beside the library that sets its bar."""
