"""The parts of `aporia.analysis.repairs`: proposing changes to a model, and putting them on trial."""
