"""`aporia scan`: every public function of a package, on ranges guessed from its examples."""
