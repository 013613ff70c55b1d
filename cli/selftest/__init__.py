"""`selftest`: running known programs on the GPU that is there, and scoring the product on them."""
