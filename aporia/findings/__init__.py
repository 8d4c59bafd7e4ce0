"""From witnesses to findings: origin, region and smallest case."""
