"""The language server: protocol in, engine calls, protocol out."""
