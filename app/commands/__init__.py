"""What the command line does, on the same services as the routers."""
