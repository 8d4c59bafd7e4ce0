"""C functions with contracts: read by libclang, lifted with C's own meaning, and built by the user's compiler."""
