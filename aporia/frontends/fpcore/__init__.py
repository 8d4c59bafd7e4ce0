"""FPCore, the format of FPBench and Herbie, translated into Aporia's language."""
