"""Reading a recording that holds many users' conversations."""
